package manager

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/balancermanager/balancer-manager/options"
)

// These tests run the real elector at its default settings on a simulated clock, which is what lets
// them check bounds in seconds. The end-to-end tests run it against an API server.

// leaseStore is a Lease with optimistic concurrency.
type leaseStore struct {
	mutex   sync.Mutex
	record  resourcelock.LeaderElectionRecord
	version int
}

// replica is one candidate, and its connection to the store.
type replica struct {
	resourcelock.Interface
	store   *leaseStore
	name    string
	version int
	cutOff  bool

	election *election
	stop     context.CancelFunc
	leading  chan time.Time
	result   chan error
}

func (s *leaseStore) start(t *testing.T, name string) *replica {
	opts := options.New("test").Election
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{store: s, name: name, stop: stop, leading: make(chan time.Time, 1), result: make(chan error, 1)}
	tenure := newTenure(opts.RenewDeadline)
	r.election = &election{options: opts, tenure: tenure, lock: &lock{Interface: r, tenure: tenure}}
	go func() {
		r.result <- r.election.lead(ctx, func(ctx context.Context) error {
			r.leading <- time.Now()
			<-ctx.Done()
			return nil
		})
	}()
	synctest.Wait()
	return r
}

func (r *replica) Identity() string   { return r.name }
func (r *replica) Describe() string   { return "test" }
func (r *replica) RecordEvent(string) {}

func (r *replica) setCutOff(cutOff bool) {
	r.store.mutex.Lock()
	defer r.store.mutex.Unlock()
	r.cutOff = cutOff
}

func (r *replica) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	r.store.mutex.Lock()
	defer r.store.mutex.Unlock()
	if r.cutOff {
		return nil, nil, errors.New("unreachable")
	}
	record := r.store.record
	record.RenewTime.Time = record.RenewTime.Round(0)
	r.version = r.store.version
	raw, err := json.Marshal(record)
	return &record, raw, err
}

func (r *replica) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	r.store.mutex.Lock()
	defer r.store.mutex.Unlock()
	if r.cutOff {
		return errors.New("unreachable")
	}
	if r.version != r.store.version {
		return apierrors.NewConflict(schema.GroupResource{}, "test", nil)
	}
	r.version++
	r.store.record, r.store.version = record, r.version
	return nil
}

// eachPhase runs a leader and a standby, and calls test at many points of their cycles.
func eachPhase(t *testing.T, test func(t *testing.T, leader, standby *replica)) {
	for phase := range 40 {
		synctest.Test(t, func(t *testing.T) {
			store, began := &leaseStore{}, time.Now()
			leader := store.start(t, "leader")
			if waited := (<-leader.leading).Sub(began); waited > 0 {
				t.Errorf("a free lease was taken after %s", waited)
			}
			standby := store.start(t, "standby")
			time.Sleep(20*time.Second + time.Duration(phase)*37*time.Millisecond)
			if len(standby.leading) > 0 {
				t.Fatal("the standby took a lease that is being renewed")
			}
			test(t, leader, standby)
		})
	}
}

func requireTakeover(t *testing.T, standby *replica, earliest, latest time.Duration) {
	t.Helper()
	began := time.Now()
	if took := (<-standby.leading).Sub(began); took < earliest || took > latest {
		t.Errorf("the standby took over after %s, want %s to %s", took, earliest, latest)
	}
}

func TestTakeoverAfterResigning(t *testing.T) {
	eachPhase(t, func(t *testing.T, leader, standby *replica) {
		leader.stop()
		requireTakeover(t, standby, 0, 2*time.Second)
		if err := <-leader.result; err != nil {
			t.Error(err)
		}
	})
}

func TestTakeoverAfterSilence(t *testing.T) {
	eachPhase(t, func(t *testing.T, leader, standby *replica) {
		leader.setCutOff(true)
		// The last renewal is up to a retry period old, and the elector, which compares records in
		// whole seconds, may date it another second back.
		requireTakeover(t, standby, 13400*time.Millisecond, 17500*time.Millisecond)
		if len(leader.result) == 0 || !errors.Is(<-leader.result, errNotRenewed) {
			t.Error("the old leader had not given up")
		}
	})
}

func TestTakeoverAfterAnOutage(t *testing.T) {
	eachPhase(t, func(t *testing.T, leader, standby *replica) {
		leader.setCutOff(true)
		standby.setCutOff(true)
		time.Sleep(time.Minute)
		standby.setCutOff(false)
		requireTakeover(t, standby, 0, 2*time.Second)
	})
}

func TestAStandbyThatWasBlindRespectsALiveLeader(t *testing.T) {
	eachPhase(t, func(t *testing.T, _, standby *replica) {
		standby.setCutOff(true)
		time.Sleep(time.Minute)
		standby.setCutOff(false)
		time.Sleep(20 * time.Second)
		if len(standby.leading) > 0 {
			t.Error("the standby took a lease that is being renewed")
		}
	})
}

func TestResigningLeavesASuccessorsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &leaseStore{}
		leader := store.start(t, "leader")
		store.record.HolderIdentity = "successor"
		store.version++
		leader.stop()
		t.Logf("It stopped with: %v", <-leader.result)
		if holder := store.record.HolderIdentity; holder != "successor" {
			t.Errorf("the holder is %q", holder)
		}
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestFence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenure := newTenure(10 * time.Second)
		errSent := errors.New("sent")
		fenced := tenure.fence(roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, errSent }))
		require := func(when string, want error) {
			t.Helper()
			for method, want := range map[string]error{"GET": errSent, "POST": want, "PUT": want, "PATCH": want, "DELETE": want} {
				if _, err := fenced.RoundTrip(httptest.NewRequestWithContext(t.Context(), method, "/", nil)); !errors.Is(err, want) { //nolint:bodyclose // There is no response.
					t.Errorf("%s, a %s gives %v, want %v", when, method, err, want)
				}
			}
		}
		require("before the election", errNotElected)
		tenure.extend(time.Now())
		tenure.expiry.Stop() // After a freeze, a worker may run before the timer does.
		time.Sleep(9 * time.Second)
		require("within the tenure", errSent)
		time.Sleep(time.Second)
		require("at its end", errNotRenewed)
		tenure.extend(time.Now())
		require("after a late renewal", errNotRenewed)
	})
}
