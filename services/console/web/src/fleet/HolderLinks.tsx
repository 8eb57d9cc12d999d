import { isSlurmJob } from "../api/jobs";
import type { Holder } from "../api/types";
import { Link } from "../router/Link";
import { links } from "../router/links";

/** The pods and Slurm jobs that hold GPUs, one to a line. */
export function HolderLinks({ cluster, holders }: { cluster: string; holders: Holder[] }) {
  return holders.map((holder) => {
    const { namespace, name } = holder;
    const page = isSlurmJob(holder) ? links.job : links.pod;
    return (
      <div key={`${namespace}/${name}`}>
        <Link to={page(cluster, namespace, name)}>
          {namespace}/{name}
        </Link>
      </div>
    );
  });
}
