// Calls to the API, under the session's cookie.

let csrfToken = "";

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A body that is a file goes as it is, and any other as JSON.
export async function call(method, path, body) {
  const file = body instanceof Blob;
  const response = await fetch(`/api/v1/${path}`, {
    method,
    headers: { "X-CSRF-Token": csrfToken, "Content-Type": file ? "text/csv" : "application/json" },
    body: file ? body : body && JSON.stringify(body),
  }).catch(() => {
    throw new ApiError(0, "The gateway cannot be reached.");
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, answer?.error ?? `HTTP ${response.status}`);
  csrfToken = answer?.csrf_token ?? csrfToken;
  return answer;
}

export const get = (path, fields = {}) => call("GET", `${path}?${query(fields)}`);

export const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
