// Figures and times, as words.

export const whole = new Intl.NumberFormat("en").format;
export const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 }).format;

export const total = (number) => (number < 1e6 ? whole(number) : short(number));
export const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const share = (part, all) => `${all ? ((100 * part) / all).toFixed(1) : 0}%`;

/** In the reader's zone, which it names. A time on another day gets its date. */
export function clock(time) {
  const moment = new Date(time);
  const date = moment.toDateString() === new Date().toDateString() ? {} : { day: "numeric", month: "short" };
  const parts = { hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
  return moment.toLocaleTimeString("en-GB", { ...date, ...parts });
}

/** A time that was estimated, so with two digits. */
export function duration(micros) {
  if (micros < 995) return `${rough(micros)} µs`;
  return micros < 995e3 ? `${rough(micros / 1e3)} ms` : `${rough(micros / 1e6)} s`;
}

export function age(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= each) ?? [1, "s"];
  return `${Math.floor(Math.max(0, seconds) / size)} ${unit}`;
}
