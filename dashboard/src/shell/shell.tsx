import { signOut } from 'firebase/auth';
import { BookOpen, Flag, Inbox, LayoutDashboard, LogOut, Workflow } from 'lucide-react';
import { useEffect, useRef, useSyncExternalStore } from 'react';
import { Link, useLocation } from 'wouter';
import { navigate } from 'wouter/use-browser-location';
import { useFleet } from '../backend/live.ts';
import { useSession } from '../backend/session.ts';
import { Callout } from '../parts/layout.tsx';
import { tally, useQueues } from '../queues/waiting.ts';
import { Brand, Doorway } from './doorway.tsx';
import { Screens } from './screens.tsx';

const SECTIONS = [
  { href: '/', name: 'Overview', Icon: LayoutDashboard, covers: /^\/$/ },
  { href: '/runs', name: 'Runs', Icon: Workflow, covers: /^\/(runs|undo)/ },
  {
    href: '/queues',
    name: 'Queues',
    Icon: Inbox,
    covers: /^\/(queues|approvals|incidents|actions|reversals|cases)/,
  },
  { href: '/registry', name: 'Registry', Icon: BookOpen, covers: /^\/(registry|agents)/ },
  { href: '/intel', name: 'Intel', Icon: Flag, covers: /^\/intel/ },
];

export function Shell({ fleets }: { fleets: string[] }) {
  const session = useSession();
  const { fleet, connected } = useFleet();
  const online = useSyncExternalStore(watchNetwork, () => navigator.onLine);
  const queues = useQueues();
  const waiting = queues.data?.length ?? 0;
  const [path] = useLocation();
  const main = useFocusOnChange(path);

  // These listeners are always open, and the rules end them when a role is taken away.
  if (queues.error?.code === 'permission-denied') {
    return (
      <Doorway title="You have no role here">
        <p>
          Your role in this fleet has been taken away. Ask one of its operators, then{' '}
          <a href="/">start again</a>.
        </p>
      </Doorway>
    );
  }
  return (
    <div className="shell">
      <a className="skip button" href="#main">
        Skip to the content
      </a>
      <header className="sidebar">
        <Brand />
        <select
          aria-label="Fleet"
          value={session.fleet}
          onChange={({ target }) => navigate(`/fleets/${target.value}`)}
        >
          {fleets.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <nav aria-label="Sections">
          {SECTIONS.map(({ href, name, Icon, covers }) => (
            <Link key={href} href={href} aria-current={covers.test(path) ? 'page' : undefined}>
              <Icon />
              {name}
              {href === '/queues' && waiting > 0 && <span className="count urgent">{tally(waiting)}</span>}
            </Link>
          ))}
        </nav>
        <div className="account">
          <div>
            <div className="clip">{session.email}</div>
            <div className="muted">{session.role}</div>
          </div>
          <button
            type="button"
            className="button quiet"
            aria-label="Sign out"
            onClick={() => signOut(session.auth)}
          >
            <LogOut />
          </button>
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        {!(online && connected) && (
          <Callout tone="warn" title="You are offline">
            What you see may be out of date. Check your connection: the page catches up by itself.
          </Callout>
        )}
        {fleet?.paused && (
          <Callout tone="warn" title="The fleet is paused">
            New actions are refused, and automatic reversals wait, until an operator resumes it from the{' '}
            <Link href="/">overview</Link>.
          </Callout>
        )}
        <Screens />
      </main>
    </div>
  );
}

/** A new screen starts at its top, for the eye and for the keyboard. */
function useFocusOnChange(path: string) {
  const main = useRef<HTMLElement>(null);
  const shown = useRef(path);
  useEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);
  return main;
}

function watchNetwork(changed: () => void): () => void {
  const watching = new AbortController();
  for (const event of ['online', 'offline']) addEventListener(event, changed, { signal: watching.signal });
  return () => watching.abort();
}
