// The client of the server's HTTP API. The build concatenates the dashboard's scripts with this one
// first, so strict mode applies to all of them.
"use strict";

const REQUEST_TIMEOUT_MS = 15000;

/** A failed request. `status` is the HTTP status, or undefined if there was no response. */
class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

function encodeQuery(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined));
}

async function fetchJson(path, parameters = {}) {
  const token = sessionStorage.getItem("token");
  const throwUnreachable = () => {
    throw new RequestError("The server is unreachable. Retrying.");
  };
  const response = await fetch(`${path}?${encodeQuery(parameters)}`, {
    headers: token ? {Authorization: `Bearer ${token}`} : {},
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  }).catch(throwUnreachable);
  const body = await response.json().catch(throwUnreachable);
  if (!response.ok) throw new RequestError(body.error, response.status);
  return body;
}
