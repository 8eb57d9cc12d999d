import { useState } from "react";

import { useCustomerIds } from "../../api/clusters";
import { useSession } from "../../api/session";
import type { Receiver } from "../../api/types";
import { ticked, type Values } from "../../ui/edit";
import { Checkbox, Field, lines, Options, text } from "../../ui/Form";
import { MatchersField } from "./MatchersField";

type Kind = Receiver["kind"];

export const KINDS = new Map<Kind, string>([
  ["webhook", "Webhook"],
  ["slack", "Slack"],
  ["msteams", "Microsoft Teams"],
  ["email", "Email"],
  ["pagerduty", "PagerDuty"],
  ["alertmanager", "Alertmanager"],
  ["heartbeat", "Heartbeat"],
]);

const URL_HINTS: Partial<Record<Kind, string>> = {
  pagerduty: "Left empty, it is PagerDuty's own.",
  slack: "That of an incoming webhook.",
  msteams: "That of a workflow that posts a webhook's request to a channel.",
  email: "smtp://user:password@host:587, or smtps://… for TLS from the start.",
};

/** Its secrets are never sent back, so they start empty. */
export const receiverValues = (receiver: Receiver): Values => ({
  url: "",
  secret: "",
  routing_key: "",
  bearer_token: "",
  host: receiver.origin,
  interval: receiver.interval ?? "",
  default: ticked(receiver.default),
  send_resolved: ticked(receiver.send_resolved),
  matchers: receiver.matchers.join("\n"),
  customer: receiver.customer ?? "",
  person: receiver.person ?? "",
  "email.from": receiver.email?.from ?? "",
  "email.to": receiver.email?.to.join(", ") ?? "",
  "email.require_tls": ticked(receiver.email?.require_tls ?? true),
});

/** By the names of their controls. */
export function readReceiver(form: FormData, kind: Kind) {
  const optional = ["url", "customer", "person", "secret", "routing_key", "bearer_token", "interval"];
  return {
    default: form.has("default"),
    send_resolved: form.has("send_resolved"),
    matchers: lines(form, "matchers"),
    ...Object.fromEntries(optional.map((field) => [field, text(form, field) || null])),
    ...(kind === "email" && {
      "email.from": text(form, "email.from"),
      "email.to": text(form, "email.to")
        .split(/\s*,\s*/)
        .filter(Boolean),
      "email.require_tls": form.has("email.require_tls"),
    }),
  };
}

export function NewReceiverFields() {
  const { customer } = useSession();
  const [kind, setKind] = useState<Kind>("webhook");
  return (
    <>
      <Field label="Name" hint={customer && `It is saved with "${customer}." in front.`}>
        <input name="name" required placeholder="on-call" />
      </Field>
      <Field label="Kind">
        <select name="kind" value={kind} onChange={({ target }) => setKind(target.value as Kind)}>
          <Options of={[...KINDS].filter(([value]) => !customer || value !== "heartbeat")} />
        </select>
      </Field>
      <ReceiverFields
        kind={kind}
        values={{ interval: "1m", send_resolved: "on", "email.require_tls": "on" }}
        isNew
        isOwn={Boolean(customer)}
      />
    </>
  );
}

interface Props {
  kind: Kind;
  values: Values;
  isNew?: boolean;
  /** A customer manages it. */
  isOwn?: boolean;
}

export function ReceiverFields({ kind, values, isNew, isOwn }: Props) {
  const isOneOf = (...kinds: Kind[]) => kinds.includes(kind);
  const secret = (name: string, label: string, hint?: string) => (
    <Field label={label} hint={isNew ? hint : "Left empty, it stays as it is."}>
      <input name={name} autoComplete="off" spellCheck={false} defaultValue={values[name]} />
    </Field>
  );
  const checkbox = (name: string, label: string) => (
    <Checkbox name={name} label={label} defaultChecked={Boolean(values[name])} />
  );
  return (
    <>
      {secret(
        "url",
        "URL",
        [URL_HINTS[kind], isOwn && "It must be a public address."].filter(Boolean).join(" "),
      )}
      {isOneOf("pagerduty") && (isNew || !isOwn) && secret("routing_key", "Integration key")}
      {isOneOf("pagerduty") &&
        secret(
          "secret",
          "Webhook secret",
          `Optional. With the secret of a PagerDuty webhook to ${location.origin}/api/pagerduty/NAME, acknowledging there acknowledges here.`,
        )}
      {isOneOf("webhook") && secret("secret", "Signing key", "Left empty, one is made.")}
      {isOneOf("webhook", "alertmanager", "heartbeat") && secret("bearer_token", "Bearer token", "Optional.")}
      {isOneOf("email") && (
        <>
          <Field label="From">
            <input
              name="email.from"
              required
              placeholder="fleetwatch@example.com"
              defaultValue={values["email.from"]}
            />
          </Field>
          <Field label="To" hint="With commas between.">
            <input name="email.to" required defaultValue={values["email.to"]} />
          </Field>
          {checkbox("email.require_tls", "Send only over TLS")}
        </>
      )}
      {isOneOf("heartbeat") ? (
        <Field label="Interval">
          <input name="interval" defaultValue={values.interval} />
        </Field>
      ) : (
        <>
          {!isOwn && checkbox("default", "Default: it gets what no route sends elsewhere")}
          {checkbox("send_resolved", "Tell it of resolutions")}
          <MatchersField
            matchers={values.matchers?.split("\n")}
            hint={
              isOwn
                ? "Left empty, it gets all of the customer's alerts."
                : "It gets a copy of what matches, whatever the routes say."
            }
          />
          {!isOwn && <CustomerField initial={values.customer ?? ""} />}
          {!isOwn && isOneOf("webhook", "slack", "msteams", "email") && (
            <Field
              label="Person"
              hint="Optional. It is told when an incident is assigned to the one who signs in with this name."
            >
              <input name="person" autoComplete="off" defaultValue={values.person} />
            </Field>
          )}
        </>
      )}
    </>
  );
}

/** Its own customer is a choice before the list has come, so that a quick save cannot lift the limit. */
function CustomerField({ initial }: { initial: string }) {
  const customers = new Set([initial, ...useCustomerIds()].filter(Boolean));
  return (
    <Field label="Customer">
      <select name="customer" defaultValue={initial}>
        <Options of={[["", "Any customer's alerts"], ...customers]} />
      </select>
    </Field>
  );
}
