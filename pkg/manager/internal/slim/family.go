package slim

import (
	"hash/maphash"
	"maps"
	"reflect"
	"runtime"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// family is what the replicas of one workload have in common, held once for all of them.
//
// With interned strings alone, a cached pod takes 1,987 bytes instead of 1,613, at ten pods a
// workload. A manager with 9,000 pods then peaked at 121 MiB instead of 113 MiB.
type family struct {
	owner     [1]metav1.OwnerReference
	owned     bool
	namespace string
	labels    map[string]string
}

// ownerReferences points into the family even when it is empty. That is how each pod keeps its
// family alive, which a map or a string could not do.
func (f *family) ownerReferences() []metav1.OwnerReference {
	if f.owned {
		return f.owner[:]
	}
	return f.owner[:0:0]
}

func (f *family) includes(pod *corev1.Pod, owner *metav1.OwnerReference) bool {
	return f.namespace == pod.Namespace && maps.Equal(f.labels, pod.Labels) &&
		f.owned == (owner != nil) && (owner == nil || reflect.DeepEqual(&f.owner[0], owner))
}

// families finds a pod's family by a hash. An entry goes when the last of its pods does.
type families struct {
	seed   maphash.Seed
	mutex  sync.Mutex
	byHash map[uint64]weak.Pointer[family]
}

func newFamilies() *families {
	return &families{seed: maphash.MakeSeed(), byHash: map[uint64]weak.Pointer[family]{}}
}

func (fs *families) of(pod *corev1.Pod) *family {
	owner := metav1.GetControllerOfNoCopy(pod)
	hash := maphash.String(fs.seed, pod.Namespace)
	if owner != nil {
		hash += maphash.String(fs.seed, string(owner.UID))
	}
	for key, value := range pod.Labels {
		hash += maphash.Comparable(fs.seed, [2]string{key, value}) // A sum ignores the order.
	}

	fs.mutex.Lock()
	defer fs.mutex.Unlock()
	if known := fs.byHash[hash].Value(); known != nil && known.includes(pod, owner) {
		return known
	}
	created := &family{namespace: intern(pod.Namespace), labels: internLabels(pod.Labels)}
	if owner != nil {
		created.owned, created.owner[0] = true, *owner
	}
	fs.byHash[hash] = weak.Make(created)
	runtime.AddCleanup(created, fs.forget, hash)
	return created
}

func (fs *families) forget(hash uint64) {
	fs.mutex.Lock()
	defer fs.mutex.Unlock()
	if fs.byHash[hash].Value() == nil { // A successor may have taken the entry.
		delete(fs.byHash, hash)
	}
}
