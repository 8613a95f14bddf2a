import { Compass } from "lucide-react";
import { live } from "./api/live.ts";
import { session } from "./api/session.ts";
import { Boundary } from "./parts/Boundary.tsx";
import { Empty } from "./parts/Empty.tsx";
import { Toasts } from "./parts/Toasts.tsx";
import { useRoute } from "./route.ts";
import { Campaigns } from "./views/Campaigns.tsx";
import { CausePrompts } from "./views/CausePrompts.tsx";
import { CampaignView } from "./views/campaign/CampaignView.tsx";
import { Cluster } from "./views/cluster/Cluster.tsx";
import { JobView } from "./views/cluster/JobView.tsx";
import { Compare } from "./views/compare/Compare.tsx";
import { NewCampaign } from "./views/create/NewCampaign.tsx";
import { Failures } from "./views/Failures.tsx";
import { Shell } from "./views/Shell.tsx";
import { SignIn } from "./views/SignIn.tsx";

function View() {
  const [view = "campaigns", id, cause] = useRoute().segments;
  if (live.useValue().now === 0) return null;
  if (view === "campaigns") return id ? <CampaignView key={id} id={id} /> : <Campaigns />;
  if (view === "compare") return <Compare />;
  if (view === "jobs" && id) return <JobView key={id} id={id} />;
  if (view === "cluster") return <Cluster />;
  if (view === "failures") return id && cause ? <CausePrompts id={id} cause={cause} /> : <Failures />;
  if (view === "new") return <NewCampaign />;
  return (
    <Empty icon={Compass} title="There is no such page">
      <a href="#/">Go to the campaigns</a>
    </Empty>
  );
}

export function App() {
  const { path } = useRoute();
  return (
    <>
      {session.useValue() === null ? (
        <SignIn />
      ) : (
        <Shell>
          <Boundary key={path}>
            <View />
          </Boundary>
        </Shell>
      )}
      <Toasts />
    </>
  );
}
