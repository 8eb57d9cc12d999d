import { type ReactNode, useState } from "react";

interface Props {
  label: string;
  placeholder: string;
  /** What was last searched for. */
  value: string;
  onSearch: (typed: string) => void;
  /** More buttons, which get the text as it stands. */
  actions?: (typed: string) => ReactNode;
}

export function SearchBox({ label, placeholder, value, onSearch, actions }: Props) {
  const [edit, setEdit] = useState({ value, typed: value });
  if (edit.value !== value) setEdit({ value, typed: value });
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        onSearch(edit.typed.trim());
      }}
    >
      <input
        type="search"
        className="grow mono"
        spellCheck={false}
        aria-label={label}
        placeholder={placeholder}
        value={edit.typed}
        onChange={({ target }) => setEdit({ value, typed: target.value })}
      />
      <button className="primary">Search</button>
      {actions?.(edit.typed.trim())}
    </form>
  );
}
