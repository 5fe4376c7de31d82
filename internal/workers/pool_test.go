package workers

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/component-base/metrics/testutil"
	"k8s.io/utils/clock"
)

func run(t *testing.T, pool *Pool[string], keys ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	for _, key := range keys {
		pool.Add(key)
	}
	go pool.Run(ctx, 1)
	return cancel
}

func TestPanicIsCountedAndStopsNoOtherKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		synced := map[string]int{}
		pool := New("panicking", clock.RealClock{}, func(_ context.Context, key string) error {
			if synced[key]++; key == "bad" && synced[key] < 3 {
				panic("bad object")
			}
			return nil
		})
		before, _ := testutil.GetCounterMetricValue(syncPanics.WithLabelValues("panicking"))
		defer run(t, pool, "bad", "good")()
		time.Sleep(time.Minute)
		synctest.Wait()
		after, err := testutil.GetCounterMetricValue(syncPanics.WithLabelValues("panicking"))
		if synced["bad"] != 3 || synced["good"] != 1 || after-before != 2 || err != nil {
			t.Errorf("synced %v, and counted %v panics (%v)", synced, after-before, err)
		}
	})
}

func TestFailingKeyBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts int
		defer run(t, New("failing", clock.RealClock{}, func(context.Context, string) error { attempts++; return errors.New("down") }), "key")()
		time.Sleep(time.Minute)
		synctest.Wait()
		// Eight quick attempts take 5.1 s, and the rest are 3 s apart.
		if attempts != 27 {
			t.Errorf("made %d attempts in a minute, want 27", attempts)
		}
	})
}

func TestWedgedWorkerFailsTheCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unwedge := make(chan struct{})
		pool := New("wedged", clock.RealClock{}, func(context.Context, string) error { <-unwedge; return nil })
		defer run(t, pool, "key")()
		time.Sleep(syncTimeout)
		if err := pool.Check(nil); err != nil {
			t.Errorf("a slow sync fails the check: %v", err)
		}
		time.Sleep(wedgedAfter)
		if pool.Check(nil) == nil {
			t.Error("a wedged worker passes the check")
		}
		close(unwedge)
		synctest.Wait()
		if err := pool.Check(nil); err != nil {
			t.Errorf("a freed worker fails the check: %v", err)
		}
	})
}
