// What a run of the model prints.
import { isUndone, neverRan, RULES, type Rule } from './oracle.ts';
import type { Player } from './player.ts';

const PROGRESS_EVERY = 1000;
const MOST_LISTED = 20;

export class Report {
  readonly #seed: number;
  readonly #cases: number;
  readonly #showsAll: boolean;
  readonly #began = Date.now();
  readonly #endings = new Map<string, number>();
  readonly #failed: Player[] = [];
  #played = 0;

  constructor(seed: number, cases: number, showsAll: boolean) {
    this.#seed = seed;
    this.#cases = cases;
    this.#showsAll = showsAll;
    console.log(`Seed ${seed}, ${cases} cases.`);
  }

  add(players: Player[]): void {
    for (const player of players) {
      for (const ending of new Set(endingsOf(player)))
        this.#endings.set(ending, (this.#endings.get(ending) ?? 0) + 1);
      if (player.oracle.faults.length > 0) this.#failed.push(player);
      if (this.#showsAll || (this.#failed.at(-1) === player && this.#failed.length <= MOST_LISTED))
        this.#show(player);
      if (++this.#played % PROGRESS_EVERY === 0)
        console.log(`${this.#played} played, ${this.#failed.length} failed.`);
    }
  }

  /** Lists the cases that first broke each rule. Returns whether all passed. */
  finish(): boolean {
    const shortestFirst = this.#failed.toSorted((a, b) => a.oracle.story.length - b.oracle.story.length);
    for (const [rule, players] of Map.groupBy(
      shortestFirst,
      ({ oracle }) => oracle.faults[0]?.rule as Rule,
    )) {
      const numbers = players.slice(0, MOST_LISTED).map((player) => player.case.number);
      console.log(
        `\nBroken in ${players.length} cases: ${RULES[rule]}. The shortest: ${numbers.join(', ')}.`,
      );
    }
    console.log('\nCases with each ending');
    for (const [ending, count] of [...this.#endings].sort(([a], [b]) => a.localeCompare(b)))
      console.log(`${String(count).padStart(7)}  ${ending}`);
    const failed = this.#failed.length;
    const seconds = Math.round((Date.now() - this.#began) / 1000);
    console.log(
      `\nSeed ${this.#seed}, ${this.#cases} cases, ${seconds} s: ${failed === 0 ? 'all passed' : `${failed} failed`}.`,
    );
    return failed === 0;
  }

  #show({ case: { number, far }, oracle }: Player): void {
    console.log(`\nCase ${number}. To play it again: npm run model -- --seed ${this.#seed} --only ${number}`);
    for (const line of [`The far end is ${JSON.stringify(far)}`, ...oracle.story]) console.log(`  ${line}`);
  }
}

function* endingsOf({ oracle }: Player): Generator<string> {
  if (oracle.mustReturn && oracle.actions.some(({ changed }) => changed.length > 0))
    yield 'everything had to return';
  for (const { said, approved } of oracle.actions) {
    if (isUndone(said)) yield `${said.state}, ${said.check}`;
    else if (neverRan(said)) yield `${said.state} when it was called`;
    else if (said.state === 'conflict')
      yield `conflict, ${/Someone/.test(said.note ?? '') ? 'with a person' : 'with nobody blamed'}`;
    else yield said.state;
    if (approved !== undefined) yield `approval ${approved ? 'given' : 'denied'}`;
  }
}
