import type { RouteName } from '@protocol/routes.ts';
import * as Dialog from '@radix-ui/react-dialog';
import { type ReactElement, type ReactNode, useState } from 'react';
import { type Request, useChange } from '../backend/requests.ts';
import { useMay } from '../backend/session.ts';
import { submitting } from './form.tsx';
import { ChangeFault } from './loaded.tsx';
import { revealed } from './values.tsx';

interface ConfirmProps<N extends RouteName> {
  route: N;
  request(form: FormData): Request<N>;
  /** The control that opens it. A button that says `verb`, unless given. */
  trigger?: ReactElement;
  verb: string;
  title: string;
  /** What will happen. */
  consequence: ReactNode;
  danger?: boolean;
  children?: ReactNode;
}

/** A change that says what it will do before it does it. Someone whose role cannot make it sees nothing. */
export function Confirm<N extends RouteName>(props: ConfirmProps<N>) {
  const { route, request, trigger, verb, title, consequence, danger, children } = props;
  // Someone else may act first, and turn "Pause?" into "Resume?". The dialog then closes, and never asks the opposite.
  const [asked, setAsked] = useState<string>();
  if (asked !== undefined && asked !== title) setAsked(undefined);
  const change = useChange(route, () => setAsked(undefined));
  if (!useMay(route)) return null;
  const toggle = (open: boolean) => {
    change.reset();
    setAsked(open ? title : undefined);
  };
  return (
    <Dialog.Root open={asked === title} onOpenChange={toggle}>
      <Dialog.Trigger asChild>
        {trigger ?? (
          <button type="button" className="button">
            {verb}
          </button>
        )}
      </Dialog.Trigger>
      <Dialog.Portal>
        {/* Not Dialog.Overlay, which adds a style element that the content security policy forbids. */}
        <div className="overlay">
          <Dialog.Content className="card padded dialog">
            <form className="stack" onSubmit={submitting((form) => change.mutate(request(form)))}>
              <Dialog.Title>{revealed(title)}</Dialog.Title>
              <Dialog.Description className="muted">{consequence}</Dialog.Description>
              {children}
              <ChangeFault title="That did not go through" error={change.error} />
              <div className="row end">
                <Dialog.Close className="button">Go back</Dialog.Close>
                <button
                  type="submit"
                  className={`button ${danger ? 'danger' : 'primary'}`}
                  disabled={change.isPending}
                >
                  {verb}
                </button>
              </div>
            </form>
          </Dialog.Content>
        </div>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
