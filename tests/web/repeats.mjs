// For writing long graphs.
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();

/** `count` links from `from` to `to`. */
export const chain = (count, from, to, link) =>
  times(count, (i) => link(i ? `${to}${i}` : from, i + 1 < count ? `${to}${i + 1}` : to, i));
