// Requests to the daemon. Paths are relative, so that a proxy may offer it under any prefix.

import { askForToken, bearer, storedToken } from "./token.js";

const USUAL_TIMEOUT_SECONDS = 60;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no reply came.
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** The user would not give a token. */
export class Abandoned extends Error {}

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, token?: string, signal?: AbortSignal, seconds?: number}} options
 * @returns {Promise<any>}
 */
export async function exchange(method, path, { body, token, signal, seconds = USUAL_TIMEOUT_SECONDS }) {
  const timeout = AbortSignal.timeout(1000 * seconds);
  let response, text;
  try {
    response = await fetch(path, {
      method,
      headers: { "Content-Type": "application/json", ...(token ? { Authorization: bearer(token) } : {}) },
      body: body && JSON.stringify(body),
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      cache: "no-store",
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "the daemon does not answer");
  }
  if (!response.headers.get("Content-Type")?.includes("json"))
    throw new ApiError(0, `the daemon does not answer (a proxy replied with status ${response.status})`);
  const reply = JSON.parse(text);
  if (!response.ok) throw new ApiError(response.status, reply.detail);
  return reply;
}

// Until a read is refused, reads go without the token: it would replace the password that a proxy asked for.
let readsNeedToken = false;

/**
 * Sends a request. If it needs a token, this asks for one and sends the request again.
 * @param {string} method
 * @param {string} path
 * @param {{purpose: string, body?: object, signal?: AbortSignal}} request The purpose is such as "start the sweep".
 */
export async function send(method, path, { purpose, body, signal }) {
  const isWrite = method !== "GET";
  for (;;) {
    const token = isWrite || readsNeedToken ? storedToken() : "";
    try {
      return await exchange(method, path, { body, token, signal });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 401)) throw error;
      readsNeedToken ||= !isWrite;
      if (!(await askForToken(token, { purpose, canCancel: isWrite, signal }))) throw new Abandoned();
    }
  }
}
