import { Page } from "../../ui/Page";
import { RuleEditor } from "./RuleEditor";

export default function NewRuleFilePage() {
  return (
    <Page
      title="New rule file"
      crumbs={[
        ["Alerts", "/alerts"],
        ["Rules", "/alerts/rules"],
      ]}
    >
      <RuleEditor />
    </Page>
  );
}
