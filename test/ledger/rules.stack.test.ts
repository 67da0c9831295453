import { readFileSync } from 'node:fs';
import {
  assertFails,
  assertSucceeds,
  initializeTestEnvironment,
  type RulesTestEnvironment,
} from '@firebase/rules-unit-testing';
import {
  collection,
  collectionGroup,
  deleteDoc,
  doc,
  getDoc,
  getDocs,
  query,
  setDoc,
  setLogLevel,
  updateDoc,
  where,
} from 'firebase/firestore';
import { afterAll, beforeAll, it } from 'vitest';
import { documentId } from '../../functions/src/protocol/addresses.ts';

const OPEN = [
  'runs/r',
  'runs/r/ledger/00000001',
  'actions/a',
  'agents/a',
  'approvals/a',
  'incidents/a',
  'notices/a',
  'reversals/a',
  'intel/a',
];
const CLOSED = [
  'keys/a',
  'configs/a',
  'payloads/a',
  'jobs/a',
  'mentions/a',
  'uniques/a',
  'members/lee@shop.example',
];
let environment: RulesTestEnvironment;
const signedIn = (email, email_verified = true) =>
  environment.authenticatedContext('someone', { email, email_verified }).firestore();

beforeAll(async () => {
  setLogLevel('silent');
  const [host, port] = process.env.FIRESTORE_EMULATOR_HOST.split(':');
  const rules = readFileSync(new URL('../../firestore.rules', import.meta.url), 'utf8');
  environment = await initializeTestEnvironment({
    projectId: process.env.GCLOUD_PROJECT,
    firestore: { host, port: Number(port), rules },
  });
  await environment.withSecurityRulesDisabled(async (context) => {
    const db = context.firestore();
    for (const fleet of ['ours', 'theirs']) {
      await Promise.all(
        ['', ...OPEN, ...CLOSED].map((path) =>
          setDoc(doc(db, `fleets/${fleet}/${path}`), { email: 'lee@shop.example' }),
        ),
      );
    }
    await setDoc(doc(db, 'fleets/ours/members/dana@shop.example'), {
      email: 'dana@shop.example',
      role: 'operator',
    });
  });
});
afterAll(() => environment.cleanup());

it('denies every client write, even to an operator', async () => {
  for (const db of [signedIn('dana@shop.example'), environment.unauthenticatedContext().firestore()]) {
    for (const path of ['', ...OPEN, ...CLOSED, 'members/dana@shop.example']) {
      const existing = doc(db, `fleets/ours/${path}`);
      await Promise.all(
        [updateDoc(existing, { a: 1 }), deleteDoc(existing), setDoc(doc(existing.parent, 'new'), {})].map(
          assertFails,
        ),
      );
    }
  }
});

it('lets a member read their own fleet, except keys, configurations and payloads', async () => {
  const db = signedIn('Dana@Shop.example');
  for (const path of ['', ...OPEN]) await assertSucceeds(getDoc(doc(db, `fleets/ours/${path}`)));
  for (const path of CLOSED) await assertFails(getDoc(doc(db, `fleets/ours/${path}`)));
  await assertSucceeds(
    getDocs(query(collectionGroup(db, 'members'), where('email', '==', 'dana@shop.example'))),
  );
});

it.each(["o'brien@shop.example", 'zoë???~~~>>>@shop.example', 'a/b@shop.example', '__x@shop.example'])(
  'knows the member %s, whose address is no plain document id',
  async (email) => {
    const read = () => getDoc(doc(signedIn(email), 'fleets/ours/runs/r'));
    await assertFails(read());
    await environment.withSecurityRulesDisabled((context) =>
      setDoc(doc(context.firestore(), `fleets/ours/members/${documentId(email)}`), { email }),
    );
    await assertSucceeds(read());
  },
);

it("shows nothing to a stranger, to an unverified address or of another's fleet", async () => {
  const tries = [
    [environment.unauthenticatedContext().firestore(), 'ours'],
    [signedIn('stranger@shop.example'), 'ours'],
    [signedIn('dana@shop.example', false), 'ours'],
    [signedIn('dana@shop.example'), 'theirs'],
  ];
  for (const [db, fleet] of tries) {
    await Promise.all(['', ...OPEN].map((path) => assertFails(getDoc(doc(db, `fleets/${fleet}/${path}`)))));
    await Promise.all(
      [collection(db, 'fleets'), collectionGroup(db, 'ledger'), collectionGroup(db, 'members')].map((all) =>
        assertFails(getDocs(all)),
      ),
    );
  }
});
