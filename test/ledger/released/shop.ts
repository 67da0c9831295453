// The far end of the stored fleet. Its state is plain JSON, so that it is stored beside the ledger.
import { Receiver, Refusal } from '../../../scripts/stack/receiver.ts';

export function openShop({ products, charges }) {
  const write = ({ id, fields }, { expected = {} }) => {
    if (Object.entries(expected).some(([field, value]) => products[id][field] !== value))
      throw new Refusal(412);
    Object.assign(products[id], fields);
    return { ok: true };
  };
  return Receiver.start({
    get_product: ({ id }) => products[id] ?? null,
    set_product: write,
    set_loosely: write,
    set_price: ({ id, price }) => write({ id, fields: { price } }, {}),
    charge({ cents, slow }, { actionId }) {
      charges[actionId] = { chargeId: `ch_${actionId}`, cents, slow, status: 'paid' };
      return { chargeId: charges[actionId].chargeId };
    },
    find_charge: ({ actionId }) => charges[actionId] ?? null,
    refund({ chargeId }) {
      const charge = charges[chargeId.slice('ch_'.length)];
      charge.status = charge.slow ? 'refunding' : 'refunded';
    },
    ...Object.fromEntries(['book', 'unbook', 'email', 'retract', 'wire'].map((tool) => [tool, () => ({})])),
  });
}
