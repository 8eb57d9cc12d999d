import type { ReactNode } from "react";

import { useHasAccess } from "../../api/session";
import type { DeliveryFailure } from "../../api/types";
import { humanize } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Notice } from "../../ui/Badge";
import { Time } from "../../ui/Time";

export function NotDelivered({ children }: { children: ReactNode }) {
  return (
    <Notice tone="critical" label="Not delivered">
      <div className="stack tight">{children}</div>
    </Notice>
  );
}

/** Whom pages do not reach, why, and since when. */
export function FailureCause({ failure: { receiver, cause, since } }: { failure: DeliveryFailure }) {
  const isStaff = useHasAccess("staff");
  return (
    <p>
      {receiver ? (
        <>
          To {isStaff ? <Link to={links.deliveries(receiver)}>{receiver}</Link> : receiver}: {cause}
        </>
      ) : (
        humanize(cause)
      )}{" "}
      (began <Time at={since} />)
    </p>
  );
}

export function FailureCauses({ failures }: { failures: DeliveryFailure[] }) {
  return failures.map((failure) => <FailureCause key={failure.receiver ?? ""} failure={failure} />);
}
