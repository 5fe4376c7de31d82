package guard

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func TestAnAnswerIsKeptUntilTheWatchHasPassedIt(t *testing.T) {
	web := func(version string) *metav1.ObjectMeta {
		return &metav1.ObjectMeta{Namespace: "shop", Name: "web", ResourceVersion: version}
	}
	type step func(cache.Store, *Cache[*metav1.ObjectMeta]) error
	answered := func(version string) step {
		return func(_ cache.Store, c *Cache[*metav1.ObjectMeta]) error { c.Keep(web(version)); return nil }
	}
	updated := func(version string) step {
		return func(s cache.Store, _ *Cache[*metav1.ObjectMeta]) error { return s.Update(web(version)) }
	}
	deleted := func(version string) step {
		return func(s cache.Store, _ *Cache[*metav1.ObjectMeta]) error { return s.Delete(web(version)) }
	}
	listed := func(version, listVersion string) step {
		return func(s cache.Store, _ *Cache[*metav1.ObjectMeta]) error {
			return s.Replace([]any{web(version)}, listVersion)
		}
	}

	for name, test := range map[string]struct {
		steps []step
		// want is empty if the object is gone.
		want  string
		ahead int
	}{
		"the watch is silent":               {[]step{answered("30")}, "30", 1},
		"it brings an earlier change":       {[]step{answered("30"), updated("25")}, "30", 1},
		"it brings our write":               {[]step{answered("30"), updated("30")}, "30", 0},
		"it brings a later change":          {[]step{answered("30"), updated("100")}, "100", 0},
		"answers arrive out of order":       {[]step{answered("31"), answered("30")}, "31", 1},
		"it brings our first of two writes": {[]step{answered("30"), answered("31"), updated("30")}, "31", 1},
		"it brings both":                    {[]step{answered("30"), answered("31"), updated("31")}, "31", 0},
		"we create it":                      {[]step{deleted("21"), answered("30")}, "30", 1},
		"it is deleted after our write":     {[]step{answered("30"), deleted("31")}, "", 0},
		"it is gone before the answer":      {[]step{deleted("31"), answered("30")}, "", 0},
		"a list began before our write":     {[]step{answered("30"), listed("10", "25")}, "30", 1},
		"etcd is restored":                  {[]step{answered("30"), listed("5", "8")}, "5", 0},
		"etcd is restored, revision bumped": {[]step{answered("30"), listed("5", "1000")}, "5", 0},
	} {
		t.Run(name, func(t *testing.T) {
			store := cache.NewStore(cache.MetaNamespaceKeyFunc)
			guarded := New[*metav1.ObjectMeta](store)
			for _, step := range append([]step{listed("10", "20")}, test.steps...) {
				if err := step(store, guarded); err != nil {
					t.Fatal(err)
				}
			}
			var got string
			if object, found := guarded.Get(cache.NewObjectName("shop", "web")); found {
				got = object.ResourceVersion
			}
			if ahead := len(guarded.Ahead("shop")); got != test.want || ahead != test.ahead || len(guarded.Ahead("other")) > 0 {
				t.Errorf("got version %q with %d ahead, want %q with %d", got, ahead, test.want, test.ahead)
			}
		})
	}
}
