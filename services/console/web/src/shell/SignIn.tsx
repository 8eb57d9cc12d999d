import { request, url } from "../api/client";
import { useGet } from "../api/load";
import { Notice } from "../ui/Badge";
import { Field, Form, text } from "../ui/Form";
import { useSearch } from "./router";

/** Drawn in place of any page, so that a link from a page to on-call still leads there after signing in. */
export function SignIn() {
  const options = useGet<{ sso: boolean }>("/api/signin-options");
  const linkFailed = useSearch().get("signin") === "used";
  const next = location.pathname + location.search;
  const signIn = async (form: FormData) => {
    await request("POST", "/api/session", { token: text(form, "token") });
    location.reload();
  };
  return (
    <main className="signin">
      <title>Sign in · fleetwatch</title>
      <div className="card stack">
        <h1 className="brand">
          <img src="/icon.svg" alt="" width={28} height={28} />
          Sign in to fleetwatch
        </h1>
        {linkFailed && (
          <Notice tone="warning">
            This sign-in link has been used or has expired. <code>fleetwatch token link</code> prints another.
          </Notice>
        )}
        {options.data?.sso && (
          <a className="button primary" href={url("/auth/login", { next })}>
            Continue with single sign-on
          </a>
        )}
        <Form submit="Sign in" onSubmit={signIn}>
          <Field
            label="API token"
            hint={
              <>
                Open the link that the server printed at its first start, or make a token with{" "}
                <code>fleetwatch token create --role operator</code>.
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
