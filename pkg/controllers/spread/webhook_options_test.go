package spread

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestWebhookEndpoint(t *testing.T) {
	t.Setenv("POD_NAMESPACE", "own")
	for _, test := range []struct{ podIP, args, want string }{
		{"", "", "none"},
		{"127.0.0.2", "", "https://127.0.0.2:9443 as own/balancer-manager-webhook:9443"},
		{"::1", "--spread-webhook-port=10250 --spread-webhook-service=hook", "https://[::1]:10250 as own/hook:10250"},
		{"127.0.0.2", "--spread-webhook-url=https://127.0.0.1:8443/pods", "https://127.0.0.1:8443 as https://127.0.0.1:8443/pods"},

		{"0.0.0.0", "", "$POD_IP"},
		{"pod", "", "$POD_IP"},
		{"::1", "--spread-webhook-port=0", "--spread-webhook-port"},
		{"::1", "--spread-webhook-service=a.b", "--spread-webhook-service"},
		{"", "--spread-webhook-url=http://127.0.0.1:1", "must be like https://"},
		{"", "--spread-webhook-url=127.0.0.1:1", "must be like https://"},
		{"", "--spread-webhook-url=https://jo:secret@127.0.0.1:1", "no user"},
		{"", "--spread-webhook-url=https://0.0.0.0:1", "one address"},
		{"", "--spread-webhook-url=https://127.0.0.1", "must have a port"},
		{"", "--spread-webhook-url=https://127.0.0.1:65536", "must have a port"},
		{"", "--spread-webhook-certificate-lifetime=1s", "at least 10s"},
	} {
		t.Setenv("POD_IP", test.podIP)
		opts, flags := defaultWebhookOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
		opts.addFlags(flags)
		if err := flags.Parse(strings.Fields(test.args)); err != nil {
			t.Fatal(err)
		}
		got := "none"
		switch endpoint, err := opts.endpoint(); {
		case err != nil:
			got = err.Error()
		case endpoint == nil:
		case endpoint.registered.URL != nil:
			got = fmt.Sprintf("%s as %s", endpoint.address, *endpoint.registered.URL)
		default:
			service := endpoint.registered.Service
			got = fmt.Sprintf("%s as %s/%s:%d", endpoint.address, service.Namespace, service.Name, *service.Port)
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "secret") {
			t.Errorf("POD_IP=%s %s gives %q, want %q", test.podIP, test.args, got, test.want)
		}
	}
}
