import { useState } from "react";

import { Field, splitLines } from "../../ui/Form";
import { SilencePreview } from "./SilencePreview";

interface Props {
  matchers?: string[];
  hint?: string;
  /** They are a silence's or a window's, so it needs some, and shows what they match. */
  mutes?: boolean;
}

export function MatchersField({ matchers = [], hint = "All must match.", mutes }: Props) {
  const [typed, setTyped] = useState(matchers.join("\n"));
  return (
    <>
      <Field
        label="Matchers"
        hint={`With =, !=, =~ or !~, on separate lines or with spaces between. ${hint}`}
      >
        <textarea
          name="matchers"
          className="mono"
          spellCheck={false}
          required={mutes}
          rows={Math.min(10, Math.max(3, matchers.length))}
          placeholder={'cluster="acme-1"\nnode=~"gpu-0.*"'}
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      </Field>
      {mutes && typed.trim() && <SilencePreview matchers={splitLines(typed)} />}
    </>
  );
}
