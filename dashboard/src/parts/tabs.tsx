import * as Radix from '@radix-ui/react-tabs';
import type { ReactNode } from 'react';

interface Tab {
  name: string;
  count?: string;
  content: ReactNode;
}

/** A card of tabs. Only the chosen one is mounted, so only it reads anything. */
export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
  return (
    <Radix.Root className="card" defaultValue="0">
      <Radix.List className="tabs" aria-label={label}>
        {tabs.map(({ name, count }, index) => (
          <Radix.Trigger key={name} value={String(index)}>
            {name}
            {count && count !== '0' && <span className="count">{count}</span>}
          </Radix.Trigger>
        ))}
      </Radix.List>
      {tabs.map(({ name, content }, index) => (
        <Radix.Content key={name} value={String(index)} className="card-flush">
          {content}
        </Radix.Content>
      ))}
    </Radix.Root>
  );
}
