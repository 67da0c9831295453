/** A view of an object in which some members are others. The object is unchanged, and its private fields still work. */
export function overriding<T extends object>(original: T, members: Partial<T>): T {
  // The target is empty because a proxy may not differ from a frozen one.
  return new Proxy(Object.create(Object.getPrototypeOf(original)), {
    has: (_, key) => key in original,
    set: (_, key, value) => Reflect.set(original, key, value),
    get(_, key) {
      if (Object.hasOwn(members, key)) return members[key as keyof T];
      const member = Reflect.get(original, key);
      return typeof member === 'function' && key !== 'constructor' ? member.bind(original) : member;
    },
  });
}
