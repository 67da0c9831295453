export const button = (page, name) => page.getByRole('button', { name, exact: typeof name === 'string' });
export const card = (page, name) => page.getByRole('region', { name, exact: true });

/** Waits until a screen is there and nothing on it is still loading. */
export async function settled(page) {
  await page.waitForFunction(
    () => document.querySelector('main h1') && !document.querySelector('[aria-busy=true]'),
  );
}

/** Moves to another screen as a link would, without loading the page again. */
export async function go(page, fleet, path: string) {
  await page.evaluate(async (url) => {
    history.pushState(null, '', url);
    await new Promise(requestAnimationFrame);
  }, `/fleets/${fleet.name}${path}`);
  await settled(page);
}
