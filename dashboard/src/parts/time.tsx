import { DAY, HOUR, MINUTE, SECOND } from '@protocol/limits.ts';
import { useEffect, useState } from 'react';

const RELATIVE = new Intl.RelativeTimeFormat('en', { style: 'long' });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });
export const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
export const DATE = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

function useNow(everyMs: number): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

export function Moment({ at, children }: { at: number; children?: string }) {
  return (
    <time dateTime={new Date(at).toISOString()} title={EXACT.format(at)}>
      {children ?? EXACT.format(at)}
    </time>
  );
}

/** The bounds of an undo, as sentences. */
export function Period({ since, until }: { since?: number; until?: number }) {
  return Object.entries({ Since: since || undefined, Until: until }).map(
    ([word, at]) =>
      at !== undefined && (
        <span key={word}>
          {word} <Moment at={at} />.{' '}
        </span>
      ),
  );
}

export function When({ at }: { at: number }) {
  return <Moment at={at}>{relative(at - useNow(20 * SECOND))}</Moment>;
}

function relative(ms: number): string {
  const distance = Math.abs(ms);
  if (distance < MINUTE) return ms > 5 * SECOND ? 'within a minute' : 'just now';
  if (distance < HOUR) return RELATIVE.format(Math.round(ms / MINUTE), 'minute');
  if (distance < 2 * DAY) return RELATIVE.format(Math.round(ms / HOUR), 'hour');
  return RELATIVE.format(Math.round(ms / DAY), 'day');
}

export function Countdown({ to }: { to: number }) {
  const seconds = Math.ceil((to - useNow(SECOND / 2)) / SECOND);
  const left = seconds < 90 ? `${seconds} s` : `${Math.ceil(seconds / 60)} min`;
  return <span role="timer">{seconds > 0 ? `Leaves in ${left}` : 'Leaves once cleared'}</span>;
}
