package registry

// Kind names objects that the host can slim in its shared informers. It does so only when every
// enabled controller lists the kind in [Descriptor.Slim]. It always drops managedFields.
type Kind string

const (
	// Pods keep their name, namespace, UID, resourceVersion, labels, creation and deletion
	// timestamps and controlling owner reference; spec.nodeName; status.phase and
	// status.startTime; and the type, status, reason and transition time of the Ready condition,
	// and of PodScheduled while it is not true. They also keep [Descriptor.PodAnnotations].
	Pods Kind = "Pods"
	// Nodes keep their name, UID, resourceVersion, labels, creation and deletion timestamps;
	// spec.taints and spec.unschedulable; and the type and status of their conditions.
	Nodes Kind = "Nodes"
)
