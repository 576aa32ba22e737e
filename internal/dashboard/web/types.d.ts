// What the server sends, as far as the pages read it. The first six are those of internal/activity.

interface Summary {
  namespace: string; name: string; created: string; url?: string; state: string; message?: string;
  instances?: number; rate?: number; errors?: number; p95?: number;
  build?: { runtime: string; version?: string; state: string; message?: string; time?: string };
}
interface Activity { now: number; summary: Summary; revisions: LiveRevision[] }
interface LiveRevision {
  name: string; state: string; routed: boolean; ready: number; desired: number; active: number; queued: number;
  requests: number; errors: number; memory?: number; metric?: string; target?: number; why: string; changes?: Change[]; samples?: Sample[];
}
interface Change { time: string; from: number; to: number; why: string }
interface Sample {
  time: number; rate: number; errors: number; p50: number; p95: number; concurrency: number;
  ready: number; desired: number; panicking?: boolean;
}

interface Deliveries { namespace: string; trigger: string; delivered: number; last?: string }

interface Condition { type: string; status: string; reason?: string; message?: string; lastTransitionTime?: string }
interface Target { revisionName?: string; latestRevision?: boolean; percent?: number; tag?: string; url?: string }
interface Stored<Spec, Status> {
  metadata: {
    namespace: string; name: string; creationTimestamp: string; resourceVersion: string; generation: number;
    labels?: Record<string, string>; annotations?: Record<string, string>;
  };
  spec: Spec;
  status?: Status & { conditions?: Condition[]; observedGeneration?: number };
}
type Service = Stored<{ traffic?: Target[] }, { traffic?: Target[]; latestReadyRevisionName?: string; address?: { url: string } }>;
type Revision = Stored<{ containers: { image: string }[] }, object>;
type Trigger = Stored<TriggerSpec, { lag?: number; lastError?: string; lastErrorTime?: string; url?: string }>;
interface Destination { ref?: { kind: string; name: string; namespace?: string }; uri?: string }
interface TriggerSpec {
  'function-name'?: string; functionSelector?: { matchLabels?: Record<string, string> }; subscriber?: Destination; sink?: Destination;
  'host-name'?: string; schedule?: string; topic?: string; stream?: string; broker?: string;
}
interface KubeEvent { type: string; reason: string; message: string; lastTimestamp: string; involvedObject: { kind: string; name: string } }
interface Letter {
  id: number; trigger: string; target: string; eventId: string; time: string; attempts: number; error: string; size: number;
  bodyOmitted?: boolean; method?: string; path?: string; headers?: Record<string, string[]>; body?: string;
}
interface LogLine { time: string; revision: string; instance: string; stream: string; text: string }

// What the pages share.

type Child = Node | string | number | false | null | undefined | Child[];
/** A page draws into root until signal ends. An empty namespace is all. */
interface Page { root: HTMLElement; signal: AbortSignal; namespace: string; query: URLSearchParams }
/** A tab of a service's page. What it returns is called with each new activity. */
type Tab = (page: Page, name: string) => (activity: Activity) => void;
interface Column<Row> { title: string; cell: (row: Row) => Child; order?: (row: Row) => string | number; class?: string }
