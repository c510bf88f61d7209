// A result's rates. A named problem has only those whose work its runner stated.

/** @typedef {{tflops: number | null, gigabytes_per_second?: number}} Rated */

/** @type {[string, (result: Rated) => number | null][]} */
const RATES = [
  ["TFLOP/s", (result) => result.tflops],
  ["GB/s", (result) => result.gigabytes_per_second ?? null],
];

/**
 * The unit and the reader of each rate that any of the results has.
 * @param {Rated[]} results
 */
export const ratesAmong = (results) => RATES.filter(([, rateOf]) => results.some(rateOf));
