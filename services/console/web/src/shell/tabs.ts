/** A browser's tabs share one cookie, so each tells the others when it changes hands. */

import { client } from "../api/client";
import { invalidateSession } from "../api/queryClient";
import { discardDrafts } from "../ui/useDraft";

const channel = new BroadcastChannel("session");

channel.addEventListener("message", ({ data }) => {
  if (data === "signed out") {
    discardDrafts();
    location.reload();
  } else void invalidateSession();
});

export const announceSignIn = () => channel.postMessage("signed in");

export async function signOut() {
  await client.DELETE("/api/session");
  discardDrafts();
  channel.postMessage("signed out");
  location.assign("/");
}
