import { revealed } from '../parts/values.tsx';
import '@xyflow/react/base.css';
import './graph.css';
import type { Action } from '@protocol/action.ts';
import { formatMoney } from '@protocol/money.ts';
import type { Edge as Cause } from '@protocol/reversal.ts';
import {
  BaseEdge,
  type Edge,
  type EdgeProps,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
} from '@xyflow/react';
import { useEffect, useLayoutEffect, useRef, useState } from 'react';
import { Badge, CheckMark, STATES, TierTag } from '../parts/badges.tsx';
import { layOut, NODE_HEIGHT, route } from './lanes.ts';

interface GraphProps {
  actions: Action[];
  /** How many actions come before these. */
  first: number;
  edges: Cause[];
  chosen?: string;
  /** The chosen action's blast radius, once it is known. */
  following?: string[];
  onChoose(actionId?: string): void;
}

type Standing = 'chosen' | 'follows' | 'apart' | undefined;
type ActionNode = Node<{
  action: Action;
  number: number;
  standing: Standing;
  named: boolean;
  choose(): void;
}>;
type CauseEdge = Edge<{ path: string }>;

const NODE_TYPES = { default: ActionCard };
const EDGE_TYPES = { default: Arrow };
/** Edges take their own route, so the handles only have to exist. */
const HANDLES = (['source', 'target'] as const).map((type) => ({
  type,
  position: Position.Left,
  x: 0,
  y: 0,
}));

/** It is as tall as its actions and scrolls with the page: nothing to pan or zoom. */
const STILL = {
  nodesDraggable: false,
  nodesConnectable: false,
  nodesFocusable: false,
  edgesFocusable: false,
  elementsSelectable: false,
  disableKeyboardA11y: true,
  panOnDrag: false,
  panActivationKeyCode: null,
  zoomActivationKeyCode: null,
  selectionKeyCode: null,
  deleteKeyCode: null,
  zoomOnScroll: false,
  zoomOnPinch: false,
  zoomOnDoubleClick: false,
  preventScrolling: false,
};

export default function Graph({ actions, first, edges, chosen, following, onChoose }: GraphProps) {
  const [frame, width] = useWidth();
  const lanes = layOut(
    actions.map(({ agent }) => agent),
    width,
  );
  const boxes = new Map(actions.map(({ id }, row) => [id, lanes.boxes[row]]));
  const standingOf = (id: string): Standing =>
    id === chosen
      ? 'chosen'
      : chosen && following
        ? following.includes(id)
          ? 'follows'
          : 'apart'
        : undefined;

  const nodes = actions.map((action, row): ActionNode => {
    const standing = standingOf(action.id);
    const choose = () => onChoose(standing === 'chosen' ? undefined : action.id);
    return {
      id: action.id,
      position: lanes.boxes[row] ?? { x: 0, y: 0 },
      width: lanes.nodeWidth,
      height: NODE_HEIGHT,
      handles: HANDLES,
      data: { action, number: first + row + 1, standing, named: lanes.headed.length === 0, choose },
    };
  });
  const arrows = edges.flatMap(({ from, to, kind, why }): CauseEdge[] => {
    const [start, end] = [boxes.get(from), boxes.get(to)];
    if (!start || !end) return [];
    const isLit =
      kind !== 'resource' && [from, to].every((id) => ['chosen', 'follows'].includes(standingOf(id) ?? ''));
    return [
      {
        id: `${from} ${to} ${kind}`,
        source: from,
        target: to,
        ariaLabel: why,
        className: `${kind}${isLit ? ' lit' : ''}`,
        markerEnd: {
          type: MarkerType.ArrowClosed,
          color: isLit ? 'var(--accent)' : 'var(--edge)',
          markerUnits: 'userSpaceOnUse',
          width: 20,
          height: 20,
        },
        data: { path: route(start, end, lanes) },
      },
    ];
  });

  return (
    <>
      <div ref={frame} className="graph" style={{ height: lanes.height }}>
        {lanes.headed.map(({ agent, x }) => (
          <div key={agent} className="lane clip" style={{ left: x }} aria-hidden>
            {agent}
          </div>
        ))}
        {width > 0 && (
          <ReactFlow nodes={nodes} edges={arrows} nodeTypes={NODE_TYPES} edgeTypes={EDGE_TYPES} {...STILL} />
        )}
      </div>
      {arrows.length > 0 && (
        <p className="legend muted">
          <span>
            <i /> led to
          </span>
          {edges.some(({ kind }) => kind === 'resource') && (
            <span>
              <i className="resource" /> same resource
            </span>
          )}
        </p>
      )}
    </>
  );
}

function ActionCard({ data: { action, number, standing, named, choose } }: NodeProps<ActionNode>) {
  const { tool, tier, agent, amount, state, shadow } = action;
  const card = useRef<HTMLButtonElement>(null);
  const isChosen = standing === 'chosen';
  useEffect(() => {
    if (isChosen) card.current?.scrollIntoView({ block: 'nearest' });
  }, [isChosen]);
  return (
    <>
      {HANDLES.map(({ type, position }) => (
        <Handle key={type} type={type} position={position} isConnectable={false} />
      ))}
      <button
        ref={card}
        type="button"
        className={`node ${STATES[state][1]}`}
        data-standing={standing}
        aria-pressed={isChosen}
        onClick={choose}
      >
        <span className="node-top">
          <TierTag tier={tier} />
          <strong className="clip" title={tool}>
            {revealed(tool)}
          </strong>
          {amount && <span className="node-amount">{formatMoney(amount)}</span>}
        </span>
        <span className="node-bottom">
          <Badge look={STATES[state]} />
          <CheckMark action={action} />
        </span>
        <span className={named || shadow || standing === 'follows' ? 'node-tab clip' : 'unseen'}>
          {[named && agent, shadow && 'shadow', standing === 'follows' && 'follows']
            .filter(Boolean)
            .join(' · ')}
        </span>
        <span className="unseen">{`Action ${number}, by ${agent}`}</span>
      </button>
    </>
  );
}

function Arrow({ data, markerEnd }: EdgeProps<CauseEdge>) {
  return <BaseEdge path={data?.path ?? ''} markerEnd={markerEnd} interactionWidth={0} />;
}

function useWidth() {
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  return [frame, width] as const;
}
