// The site's only script. It sends each form that has data-passkey twice: for the options that
// the passkey is to be asked with, and then with its answer.

/** @param {string} text unpadded base64url */
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer} bytes */
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/** @param {PublicKeyCredentialDescriptorJSON[]} [listed] @returns {PublicKeyCredentialDescriptor[]} */
const descriptors = (listed = []) => listed.map(({ id }) => ({ type: "public-key", id: decode(id) }));

/**
 * @typedef {Omit<PublicKeyCredentialCreationOptions, "challenge" | "user" | "excludeCredentials">
 *   & Pick<PublicKeyCredentialCreationOptionsJSON, "challenge" | "user" | "excludeCredentials">} Creation
 * @typedef {Omit<PublicKeyCredentialRequestOptions, "challenge" | "allowCredentials">
 *   & Pick<PublicKeyCredentialRequestOptionsJSON, "challenge" | "allowCredentials">} Assertion
 * @typedef {{publicKey?: Creation | Assertion, next?: string, error?: string}} Reply
 */

/** @param {Creation | Assertion} options */
function ask(options) {
  const challenge = decode(options.challenge);
  if ("user" in options) {
    const user = { ...options.user, id: decode(options.user.id) };
    return navigator.credentials.create({ publicKey: { ...options, challenge, user, excludeCredentials: descriptors(options.excludeCredentials) } });
  }
  return navigator.credentials.get({ publicKey: { ...options, challenge, allowCredentials: descriptors(options.allowCredentials) } });
}

/** @param {PublicKeyCredential} credential */
function serialize({ id, type, response }) {
  /** @type {Record<string, string>} */
  const parts = { clientDataJSON: encode(response.clientDataJSON) };
  if (response instanceof AuthenticatorAttestationResponse) {
    parts.attestationObject = encode(response.attestationObject);
  } else if (response instanceof AuthenticatorAssertionResponse) {
    parts.authenticatorData = encode(response.authenticatorData);
    parts.signature = encode(response.signature);
    if (response.userHandle) parts.userHandle = encode(response.userHandle);
  }
  return JSON.stringify({ id, rawId: id, type, response: parts });
}

/** @param {string} action @param {URLSearchParams} body @returns {Promise<Reply>} */
async function post(action, body) {
  const response = await fetch(action, { method: "POST", body }).catch(() => null);
  /** @type {Reply | null} */
  const reply = await response?.json().catch(() => null);
  if (!response?.ok || !reply) throw new Error(reply?.error ?? "the node did not answer; try again");
  return reply;
}

/** @param {HTMLFormElement} form */
async function send(form) {
  if (!window.PublicKeyCredential) throw new Error("this browser has no passkeys; use another");
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  const { publicKey } = await post(form.action, body);
  const credential = publicKey && (await ask(publicKey));
  if (!(credential instanceof PublicKeyCredential)) throw new Error("no passkey answered; try again");
  body.set("credential", serialize(credential));
  location.assign((await post(form.action, body)).next ?? "/account");
}

/** @type {Record<string, string>} */
const failures = {
  NotAllowedError: "the passkey was not used, so nothing was sent; try again",
  InvalidStateError: "this device already has a passkey for your account; use another",
};

for (const form of document.querySelectorAll("form")) {
  const [button, status] = [form.querySelector("button"), form.querySelector("output")];
  if (!form.hasAttribute("data-passkey") || !button || !status) continue;
  [button.disabled, status.value] = [false, ""];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    [button.disabled, status.value] = [true, ""];
    try {
      await send(form);
    } catch (error) {
      const text = error instanceof Error ? (failures[error.name] ?? error.message) : String(error);
      status.value = text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
    } finally {
      button.disabled = false;
    }
  });
}
