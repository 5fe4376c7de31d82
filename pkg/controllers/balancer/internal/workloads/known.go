package workloads

import (
	"maps"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/guard"
)

// polledScale is the last answer about a workload whose kind is not watched.
type polledScale struct {
	// scale is nil if the workload was not found.
	scale *Scale
	// current holds until the next poll.
	current bool
}

// write is our last write to a workload. It tells our changes of its replicas from those of others.
type write struct {
	uid types.UID
	to  int32
	// inDoubt marks a write that may have failed, and so left the replicas at from.
	inDoubt bool
	from    int32
}

func (key Key) objectName() cache.ObjectName { return cache.NewObjectName(key.Namespace, key.Name) }

// lookup returns the last known scale, or nil. Unless that is current, it must be read again.
func (k *kindCache) lookup(key Key) (_ access, scale *Scale, current bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := key.objectName()
	scale, current = k.known(name)
	return k.access, k.withWrite(name, scale), current && !k.writes[name].inDoubt
}

// recordRead takes the answer to a read, which is nil if the workload was not found, and returns
// the latest scale that is known.
func (k *kindCache) recordRead(key Key, answer *autoscalingv1.Scale) *Scale {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := key.objectName()
	if answer == nil {
		delete(k.writes, name)
		if !k.watched {
			k.polled[name] = polledScale{current: true}
		}
		return nil
	}
	if w := k.writes[name]; w.inDoubt {
		if answer.Spec.Replicas == w.from {
			w.to = w.from
		}
		k.writes[name] = write{uid: w.uid, to: w.to}
	}
	return k.withWrite(name, k.keep(name, answer))
}

// recordWrite takes the answer to a write. Forgetting it, even for a moment, would have us count on
// pods that are going.
func (k *kindCache) recordWrite(key Key, answer *autoscalingv1.Scale) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writes[key.objectName()] = write{uid: answer.UID, to: answer.Spec.Replicas}
	k.keep(key.objectName(), answer)
}

// recordDoubt notes a write whose outcome is unknown.
func (k *kindCache) recordDoubt(key Key, from *Scale, to int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writes[key.objectName()] = write{uid: from.UID, to: to, inDoubt: true, from: from.Replicas}
}

// The methods below are called with the lock held.

func (k *kindCache) known(name cache.ObjectName) (scale *Scale, current bool) {
	if k.watched {
		scale, _ = k.latest.Get(name)
		return scale, true
	}
	return k.polled[name].scale, k.polled[name].current
}

// keep stores an answer, and returns the latest scale that is known.
func (k *kindCache) keep(name cache.ObjectName, answer *autoscalingv1.Scale) *Scale {
	scale := newScale(answer, answer.Spec.Replicas, answer.Status.Replicas, answer.Status.Selector)
	known, current := k.known(name)
	if known != nil && known.UID == scale.UID {
		if current && guard.Later(known.ResourceVersion, scale.ResourceVersion) {
			return known
		}
		scale.DeletionTimestamp, scale.Traits = known.DeletionTimestamp, known.Traits
	} else if k.watched {
		// Only the watch adds workloads, since only it has their traits.
		return scale
	}
	if k.watched {
		k.latest.Keep(scale)
	} else {
		k.polled[name] = polledScale{scale, true}
	}
	return scale
}

// withWrite marks a scale whose replicas come of our last write, and otherwise forgets that write.
func (k *kindCache) withWrite(name cache.ObjectName, scale *Scale) *Scale {
	w, found := k.writes[name]
	if !found || scale == nil || scale.UID != w.uid || !w.inDoubt && scale.Replicas != w.to {
		delete(k.writes, name)
		return scale
	}
	written := *scale
	written.Written = true
	if w.inDoubt {
		// Until the workload has been read again, assume the size that leaves fewer pods.
		written.Replicas = min(w.from, w.to)
	}
	return &written
}

// handOver follows a change of access. It moves what is known between the watch and the polls, and
// ends the current poll.
func (k *kindCache) handOver(wasWatched bool) {
	switch {
	case k.resource == nil:
		clear(k.polled)
		clear(k.writes)
	case k.watched:
		// The list may have begun before the latest answers.
		for _, p := range k.polled {
			if p.current && p.scale != nil {
				k.latest.Keep(p.scale)
			}
		}
		clear(k.polled)
	case wasWatched:
		for _, item := range k.store.List() {
			name := cache.MetaObjectToName(item.(*Scale))
			scale, _ := k.latest.Get(name)
			k.polled[name] = polledScale{scale: scale}
		}
	default:
		maps.DeleteFunc(k.polled, func(_ cache.ObjectName, p polledScale) bool { return p.scale == nil })
		for name, p := range k.polled {
			k.polled[name] = polledScale{scale: p.scale}
		}
	}
}
