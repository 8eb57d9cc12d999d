import { client } from "../api/client";
import { useGet } from "../api/query";
import { invalidateSession } from "../api/queryClient";
import type { Session } from "../api/types";
import { useSearchParams } from "../router/searchParams";
import { Notice } from "../ui/Badge";
import { Field, Form, text } from "../ui/Form";
import { url } from "../url";

/** Drawn in place of any page, so that a link from a page to on-call still leads there after signing in. */
export function SignIn({ resumes }: { resumes?: Session }) {
  const options = useGet("/api/signin-options");
  const outcome = useSearchParams().get("signin");
  const next = location.pathname + location.search;
  const signIn = async (form: FormData) => {
    await client.POST("/api/session", { body: { token: text(form, "token") } });
    if (resumes) await invalidateSession();
    else location.reload();
  };
  return (
    <main className="signin">
      <title>Sign in · fleetwatch</title>
      <div className="card stack">
        <h1 className="brand">
          <img src="/icon.svg" alt="" width={28} height={28} />
          Sign in to fleetwatch
        </h1>
        {resumes && (
          <Notice tone="info">
            Your session has ended. To go on with what you had typed, sign in again as the {resumes.role}{" "}
            named <strong>{resumes.name}</strong>.
          </Notice>
        )}
        {outcome === "failed" && !options.loading && (
          <Notice tone="critical">
            Single sign-on failed: {options.data?.failure ?? "try again, and ask an admin if it fails again"}
          </Notice>
        )}
        {outcome === "used" && (
          <Notice tone="warning">
            This sign-in link has been used or has expired. <code>fleetwatch token link</code> prints another.
          </Notice>
        )}
        {options.data?.sso && (
          // Leaving this tab would lose what was typed.
          <a
            className="button primary"
            href={url("/auth/login", { next })}
            target={resumes ? "_blank" : undefined}
          >
            Continue with single sign-on
          </a>
        )}
        <Form submit="Sign in" onSubmit={signIn}>
          <Field
            label="API token"
            hint={
              <>
                Open the link that the server printed at its first start, or make a token with{" "}
                <code>fleetwatch token create --role {resumes?.role ?? "operator"} --name NAME</code>.
              </>
            }
          >
            <input name="token" type="password" autoComplete="off" required />
          </Field>
        </Form>
      </div>
    </main>
  );
}
