import { client } from "../api/client";
import { useGet } from "../api/query";
import { useSearchParams } from "../router/searchParams";
import { Notice } from "../ui/Badge";
import { Field, Form, text } from "../ui/Form";
import { url } from "../url";

/** Drawn in place of any page, so that a link from a page to on-call still leads there after signing in. */
export function SignIn() {
  const options = useGet("/api/signin-options");
  const linkFailed = useSearchParams().get("signin") === "used";
  const next = location.pathname + location.search;
  const signIn = async (form: FormData) => {
    await client.POST("/api/session", { body: { token: text(form, "token") } });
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
