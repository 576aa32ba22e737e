package v1

// Labels that the platform sets to say where an object comes from.
const (
	ServiceLabel                 = GroupName + "/service"
	ServiceUIDLabel              = GroupName + "/serviceUID"
	ConfigurationLabel           = GroupName + "/configuration"
	ConfigurationUIDLabel        = GroupName + "/configurationUID"
	ConfigurationGenerationLabel = GroupName + "/configurationGeneration"
	RevisionLabel                = GroupName + "/revision"
	RevisionUIDLabel             = GroupName + "/revisionUID"
	RouteLabel                   = GroupName + "/route"
)

// RoutingStateLabel says whether a Route refers to a Revision.
const RoutingStateLabel = GroupName + "/routingState"

// The values of RoutingStateLabel.
const (
	// RoutingStatePending marks a new Revision that no Route has picked up yet.
	RoutingStatePending = "pending"
	// RoutingStateActive marks a Revision that a Route refers to.
	RoutingStateActive = "active"
	// RoutingStateReserve marks a Revision that no Route refers to.
	RoutingStateReserve = "reserve"
)

// VisibilityLabel, set to VisibilityClusterLocal on a Service or Route, removes its public hosts.
const (
	VisibilityLabel        = "networking.knative.dev/visibility"
	VisibilityClusterLocal = "cluster-local"
)

// Annotations that the platform sets.
const (
	// CreatorAnnotation names the user who created the object.
	CreatorAnnotation = GroupName + "/creator"
	// LastModifierAnnotation names the user who last changed the spec.
	LastModifierAnnotation = GroupName + "/lastModifier"
	// RoutesAnnotation lists the Routes that refer to the object, sorted and joined by commas.
	RoutesAnnotation = GroupName + "/routes"
	// RoutingStateModifiedAnnotation is the RFC 3339 time at which RoutingStateLabel last changed.
	RoutingStateModifiedAnnotation = GroupName + "/routingStateModified"
)

// Annotations that users set.
const (
	// NoGCAnnotation, set to "true", keeps a Revision from being collected.
	NoGCAnnotation = GroupName + "/no-gc"
	// ProgressDeadlineAnnotation, on a template, is how long an instance may take to become ready.
	ProgressDeadlineAnnotation = GroupName + "/progress-deadline"
	// RolloutDurationAnnotation, on a Service or Route, is how long traffic takes to move to a new Revision.
	RolloutDurationAnnotation = GroupName + "/rollout-duration"
	// RolloutDurationCamelAnnotation is the older spelling of RolloutDurationAnnotation.
	RolloutDurationCamelAnnotation = GroupName + "/rolloutDuration"
)

// StickyAnnotation, on a Service or Route, is how long a cookie keeps a client on the revision that
// it first got, such as "1h".
const StickyAnnotation = "rouse.dev/sticky"

// DeployedAtAnnotation makes every `rouse deploy` change the template. Without it, a tag that has moved
// to a new image would give no new revision.
const DeployedAtAnnotation = "rouse.dev/deployed-at"

// IdleAnnotation, on a template, says what becomes of the last instance when a Revision goes to zero.
const (
	IdleAnnotation = "rouse.dev/idle"
	// IdleFreeze keeps it, frozen. It is the default for a Function.
	IdleFreeze = "freeze"
	// IdleStop sends it SIGTERM. It is the default for a Service.
	IdleStop = "stop"
)

// Asynchronous calls, on a Service, a Route or a Function.
const (
	// AsyncAnnotation, set to "true", has a request with "Prefer: respond-async" stored and answered 202.
	AsyncAnnotation = "rouse.dev/async"
	// AsyncRetryAnnotation is how many more calls follow a failed one.
	AsyncRetryAnnotation = "rouse.dev/async-retry"
)

// A restart replaces the instances of a Revision.
const (
	// RestartedAtAnnotation asks for a restart each time that its value changes on a Revision. The
	// value is copied to the status's annotations once the restart is complete.
	RestartedAtAnnotation = "rouse.dev/restarted-at"
	// RestartFailedAtAnnotation, in the status's annotations, has the value of a restart that was given up.
	RestartFailedAtAnnotation = "rouse.dev/restart-failed-at"
	// RestartErrorAnnotation, beside it, says why.
	RestartErrorAnnotation = "rouse.dev/restart-error"
)

// The policy of a Service, a Route, a Configuration, a Function or a Broker. A request must pass each part that is set.
const (
	// JWTIssuerAnnotation has each request need a bearer token with this iss.
	JWTIssuerAnnotation = "rouse.dev/jwt-issuer"
	// JWTAudiencesAnnotation lists, with commas, the audiences of which the token must name one.
	JWTAudiencesAnnotation = "rouse.dev/jwt-audiences"
	// JWKSURLAnnotation is where the issuer's keys are, if OpenID Connect discovery does not say.
	JWKSURLAnnotation = "rouse.dev/jwks-url"
	// RateLimitAnnotation is how many requests a gateway lets pass, such as "100/s", "30/m" or "500/h".
	RateLimitAnnotation = "rouse.dev/rate-limit"
	// CallersAnnotation lists, with commas, who may call: NAMESPACE, NAMESPACE/ACCOUNT, or NAMESPACE/KIND/NAME for a trigger.
	CallersAnnotation = "rouse.dev/callers"
)
