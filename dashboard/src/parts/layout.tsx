import { ChevronLeft, CircleCheck, Info, OctagonAlert, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { revealed } from './values.tsx';

export type Tone = 'plain' | 'good' | 'info' | 'warn' | 'bad' | 'back';

/** Text that these parts are handed may quote an agent: a run's id, a tool's name, a party. */
const shown = (node: ReactNode): ReactNode => (typeof node === 'string' ? revealed(node) : node);

interface PageProps {
  title: string;
  up?: [name: string, href: string];
  badge?: ReactNode;
  lead?: ReactNode;
  controls?: ReactNode;
  narrow?: boolean;
  children: ReactNode;
}

export function Page({ title, up, badge, lead, controls, narrow, children }: PageProps) {
  return (
    <div className={narrow ? 'page narrow' : 'page'}>
      <title>{`${revealed(title)} · Palinode`}</title>
      <div className="page-head">
        <div>
          {up && (
            <Link className="up" href={up[1]}>
              <ChevronLeft />
              {revealed(up[0])}
            </Link>
          )}
          <div className="row">
            <h1>{revealed(title)}</h1>
            {badge}
          </div>
          {lead && <p className="muted">{shown(lead)}</p>}
        </div>
        {controls && <div className="row">{controls}</div>}
      </div>
      {children}
    </div>
  );
}

interface CardProps {
  title: string;
  aside?: ReactNode;
  /** For a list or a table, which reaches the card's edges. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, aside, flush, children }: CardProps) {
  return (
    <section className="card" aria-label={title}>
      <div className="card-head">
        <h2>{title}</h2>
        {aside}
      </div>
      <div className={flush ? 'card-flush' : 'card-body stack'}>{children}</div>
    </section>
  );
}

const TONE_ICONS = {
  plain: Info,
  info: Info,
  good: CircleCheck,
  back: CircleCheck,
  warn: TriangleAlert,
  bad: OctagonAlert,
};

export function Callout({ tone, title, children }: { tone: Tone; title?: string; children?: ReactNode }) {
  const Icon = TONE_ICONS[tone];
  return (
    <div className={`callout ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon />
      <div>
        {title && <strong className="block">{revealed(title)}</strong>}
        {shown(children)}
      </div>
    </div>
  );
}

export function Empty({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p className="muted">{children}</p>
    </div>
  );
}

/** Labelled values. One that is empty is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{shown(value)}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Titled({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="stack tight">
      <h3>{revealed(title)}</h3>
      {children}
    </div>
  );
}
