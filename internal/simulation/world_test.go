package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

// world is one Balancer, its workloads, and a controller.
type world struct {
	random    *rand.Rand
	core      plan.Core
	now       int64
	balancer  *v1alpha1.Balancer
	workloads []*workload
	// minReady is every workload's minReadySeconds, and quota the most pods of all together.
	minReady int64
	quota    int
	// budget is a disruption budget of maxUnavailable: 1 over all pods, which drains keep to.
	budget bool

	// cachedPods and cachedNodes are the controller's view. It stands still until lagUntil, and
	// then goes through the backlog, as a watch does.
	backlog             []view
	cachedPods          [][]*facts.Pod
	cachedNodes         facts.Nodes
	lagUntil, restarted int64
	memory              plan.Memory
	refused             []bool
	// changed and next are what would queue a sync: an event, and a timer.
	changed bool
	next    time.Time

	steps   int
	writes  []plan.Write
	journal []string
	// broken is the first invariant that did not hold.
	broken error
}

func newWorld(seed uint64, decide plan.Core) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), core: decide, now: 1_000_000, balancer: &v1alpha1.Balancer{}, changed: true}
	for _, name := range []string{"a", "b", "c", "d", "e"}[:2+w.random.IntN(4)] {
		w.workloads = append(w.workloads, &workload{
			name: name, uid: types.UID(name), replicas: w.random.Int64N(5), removedByUs: map[types.UID]bool{},
			order: pick(w.random, facts.UnreadyFirst, facts.UnreadyFirstInRevision, facts.HighestOrdinalFirst, facts.AnyOrder),
		})
	}
	first := w.workloads[0]
	first.nested = first.order == facts.UnreadyFirst && w.random.IntN(2) == 0
	w.minReady, w.quota = pick[int64](w.random, 0, 0, 0, 6), math.MaxInt
	w.balancer.Name = fmt.Sprint("web-", seed)
	w.cachedPods, w.refused = make([][]*facts.Pod, len(w.workloads)), make([]bool, len(w.workloads))
	w.edit(func(spec *v1alpha1.BalancerSpec) { *spec = randomSpec(w.random, w.names()) })
	return w
}

func (w *world) names() (names []string) {
	for _, workload := range w.workloads {
		names = append(names, workload.name)
	}
	return names
}

func (w *world) edit(change func(*v1alpha1.BalancerSpec)) {
	change(&w.balancer.Spec)
	w.balancer.Generation++
	w.changed = true
	if errs := validation.Validate(w.balancer); len(errs) > 0 {
		w.fail("the simulator made an invalid spec: %v", errs)
	}
	spec, _ := json.Marshal(w.balancer.Spec)
	w.log("spec %s", spec)
}

func (w *world) inject(workload *workload, f fault) {
	workload.setFault(f, w.now, w.random)
	w.changed = true
	w.log("fault of %s (order %d, nested %t): %v, room %d", workload.name, workload.order, workload.nested, f, workload.room)
}

func (w *world) rollOut(workload *workload) {
	if workload.fault != badImage {
		workload.revision++
		w.log("rollout of %s (order %d)", workload.name, workload.order)
	}
}

// restart replaces the controller with one that has only the stored status.
func (w *world) restart() {
	var status v1alpha1.BalancerStatus
	stored, err := json.Marshal(w.memory.Status)
	if err == nil {
		err = json.Unmarshal(stored, &status)
	}
	if err != nil {
		w.fail("storing the status: %v", err)
	}
	w.memory, w.backlog, w.lagUntil, w.changed = plan.Recall(&status, time.Unix(w.now, 0)), nil, 0, true
	w.restarted = w.now
}

// run lets time pass, with caches that lag and restarts.
func (w *world) run(seconds int64) {
	for range seconds {
		if w.broken != nil {
			return
		}
		w.now++
		w.steps++
		for _, workload := range w.workloads {
			workload.tick(w.now, w.quota-w.pods(), w.random)
		}
		w.drain()
		switch n := w.random.IntN(40); {
		case n == 0:
			w.restart()
		case n < 4 && len(w.backlog) == 0 && w.now > w.lagUntil:
			w.lagUntil = w.now + w.random.Int64N(12)
		}
		w.feedCaches()
		if w.changed || w.workloads[0].nested || slices.Contains(w.refused, true) || !w.next.IsZero() && w.next.Unix() <= w.now {
			w.sync()
		}
	}
}

func (w *world) pods() (n int) {
	for _, workload := range w.workloads {
		n += len(workload.pods)
	}
	return n
}

// budgetIsOpen follows the disruption controller.
func (w *world) budgetIsOpen() bool {
	var down int64
	for _, workload := range w.workloads {
		down += workload.replicas
		for _, pod := range workload.pods {
			if pod.Phase == facts.Ready {
				down--
			}
		}
	}
	return down < 1
}

// drain evicts a pod from each drained zone every few seconds, if there is a budget and that allows it.
// Without one, the nodes are only cordoned.
func (w *world) drain() {
	for _, workload := range w.workloads {
		i := slices.IndexFunc(workload.pods, func(pod *facts.Pod) bool { return pod.Node != "" })
		if workload.fault == zoneDrained && w.budget && w.now%5 == 0 && i >= 0 && w.budgetIsOpen() {
			workload.pods = slices.Delete(slices.Clone(workload.pods), i, i+1)
			w.log("eviction from %s", workload.name)
		}
	}
}

// view is the pods and nodes of one moment.
type view struct {
	pods  [][]*facts.Pod
	nodes facts.Nodes
}

func (w *world) feedCaches() {
	present := view{nodes: facts.Nodes{}}
	for _, workload := range w.workloads {
		present.pods = append(present.pods, workload.pods)
		for i := range 2 {
			present.nodes[workload.node(i)] = workload.nodeState(workload.node(i))
		}
	}
	w.backlog = append(w.backlog, present)
	if w.now < w.lagUntil {
		return
	}
	delivered := min(len(w.backlog), 3)
	seen := w.backlog[delivered-1]
	w.backlog = w.backlog[delivered:]
	w.changed = w.changed || !maps.Equal(seen.nodes, w.cachedNodes) || !slices.EqualFunc(seen.pods, w.cachedPods, slices.Equal)
	w.cachedPods, w.cachedNodes = seen.pods, seen.nodes
}

// sync does with the decisions what the controller does.
func (w *world) sync() {
	in := plan.Input{Balancer: w.balancer, Nodes: w.cachedNodes, Budgeted: w.budget, Now: time.Unix(w.now, 0)}
	for i, workload := range w.workloads {
		seen := plan.Workload{UID: workload.uid, Written: workload.shrunkByUs}
		seen.Replicas, seen.Pods, seen.Removal = workload.replicas, w.cachedPods[i], workload.order
		seen.Outdated = workload.outdated(workload.pods) > 0
		seen.PodsRefused = workload.podsRefused && workload.order == facts.UnreadyFirstInRevision
		seen.MinReady, seen.CoversItself, seen.Uncovered = time.Duration(w.minReady)*time.Second, workload.nested, workload.uncovered(w.now)
		if workload.fault == missing {
			seen = plan.Workload{}
			seen.Problem, seen.ProblemDetail = v1alpha1.TargetNotFound, "it is missing"
		} else if w.refused[i] {
			seen.Problem, seen.ProblemDetail = v1alpha1.TargetWriteRefused, "it refuses"
		}
		in.Workloads = append(in.Workloads, seen)
	}

	decision := w.decide(&in)
	w.changed = len(decision.Writes) > 0 || slices.Contains(w.refused, true)
	clear(w.refused)
	// Writes go out together, so any of them may land first.
	w.random.Shuffle(len(decision.Writes), func(i, j int) { decision.Writes[i], decision.Writes[j] = decision.Writes[j], decision.Writes[i] })
	var grown int64
	for _, write := range decision.Writes {
		workload, seen := w.workloads[write.Target], &in.Workloads[write.Target]
		if workload.fault == refusing {
			w.refused[write.Target] = true
			continue
		}
		w.log("write %s %d -> %d: %s (caches lag: %t; restarted %d s ago)", workload.name, write.From, write.To, write.Why, len(w.backlog) > 0, w.now-w.restarted)
		grown += int64(max(0, write.To-write.From))
		w.checkWrite(&in, write, grown)
		workload.replicas, workload.shrunkByUs = int64(write.To), true
		seen.Replicas, seen.Written, seen.Problem = workload.replicas, true, ""
		w.writes = append(w.writes, write)
	}
	if len(decision.Writes) > 0 {
		decision = w.decide(&in)
	}
	w.next = decision.Next
}

func (w *world) decide(in *plan.Input) plan.Decision {
	in.Memory = w.memory
	decision := plan.Decide(w.core, *in)
	for len(decision.Doubts) > 0 {
		for _, i := range decision.Doubts {
			in.Workloads[i].Source, in.Workloads[i].FreshPods = facts.Fresh, w.workloads[i].pods
		}
		decision = plan.Decide(w.core, *in)
	}
	w.memory = decision.Memory
	w.checkStatus(&decision.Memory.Status)
	return decision
}

func (w *world) log(format string, args ...any) {
	w.journal = append(w.journal, fmt.Sprintf("%03d ", w.now%1000)+fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	if w.broken != nil {
		return
	}
	var state strings.Builder
	for i, t := range w.memory.Status.Targets {
		history, _ := json.Marshal(t.History)
		fmt.Fprintf(&state, "\n%s (order %d): %d replicas, %d Ready, desired %d; %s: %s; %s", t.Name, w.workloads[i].order,
			w.workloads[i].replicas, w.workloads[i].ready(), t.DesiredReplicas, t.Reason, t.Message, history)
	}
	spec, _ := json.Marshal(w.balancer.Spec)
	w.broken = fmt.Errorf("%s\n%s\nminReadySeconds %d, spec %s%s", fmt.Sprintf(format, args...), strings.Join(w.journal[max(0, len(w.journal)-*journalLines):], "\n"), w.minReady, spec, state.String())
}
