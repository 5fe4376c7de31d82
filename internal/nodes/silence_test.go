package nodes

import (
	"slices"
	"testing"
	"time"
)

func TestSilentZones(t *testing.T) {
	now := time.Unix(1000, 0)
	ago := func(seconds float64) time.Time { return now.Add(-time.Duration(seconds * float64(time.Second))) }
	zone := func(name string, ages ...float64) (beats []heartbeat) {
		for _, age := range ages {
			beats = append(beats, heartbeat{zone: name, at: ago(age), interval: minRenewal, onTime: true})
		}
		return beats
	}
	delayed, slow := zone("b", 1, 1), zone("a", 30, 35)
	for i := range 2 {
		delayed[i].onTime, slow[i].interval = false, time.Minute
	}
	for name, test := range map[string]struct {
		beats     []heartbeat
		disturbed float64
		want      []string
	}{
		"a dead zone":                       {slices.Concat(zone("a", 12, 17), zone("b", 1, 6)), 100, []string{"a"}},
		"two dead zones":                    {slices.Concat(zone("a", 12, 17), zone("b", 13, 14), zone("c", 1)), 100, []string{"a", "b"}},
		"not yet late":                      {slices.Concat(zone("a", 11, 17), zone("b", 1, 6)), 100, nil},
		"one late node":                     {slices.Concat(zone("a", 3, 30), zone("b", 1, 6)), 100, nil},
		"a zone of one node":                {slices.Concat(zone("a", 30), zone("b", 1, 6)), 100, nil},
		"nodes in no zone":                  {slices.Concat(zone("", 30, 30), zone("b", 1, 6)), 100, nil},
		"all stopped 9 seconds ago":         {slices.Concat(zone("a", 17, 18), zone("b", 9, 14)), 100, nil},
		"all stopped, and one had earlier":  {slices.Concat(zone("a", 17, 18, 45), zone("b", 9, 14)), 100, nil},
		"others are back from a stall":      {slices.Concat(zone("a", 20, 25), delayed), 100, nil},
		"its renewals may be just behind":   {slices.Concat(zone("a", 12, 13), zone("b", 0.1)), 100, nil},
		"the API server has restarted":      {slices.Concat(zone("a", 20, 25), zone("b", 1, 2)), 8, nil},
		"and the zone has not come back":    {slices.Concat(zone("a", 20, 25), zone("b", 1, 2)), 12, []string{"a"}},
		"kubelets that renew once a minute": {slices.Concat(slow, zone("b", 1, 2)), 100, nil},
	} {
		var got []string
		for _, members := range silentZones(test.beats, ago(test.disturbed), now) {
			got = append(got, members[0].zone)
		}
		if slices.Sort(got); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
