package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
)

// FuzzAnswer checks that any body is either refused as bad, or answered under its own UID.
func FuzzAnswer(f *testing.F) {
	for _, body := range []string{`{"request":{"uid":"1","object":{"kind":"Pod"}}}`, `{}`, `{"request":null}`, `[`} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/json")
		var uid types.UID
		if !Answer(recorder, request, func(_ context.Context, reviewed *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
			uid = reviewed.UID
			return &admissionv1.AdmissionResponse{Allowed: true}, nil
		}) {
			if recorder.Code != http.StatusBadRequest {
				t.Errorf("%q is refused with the code %d", body, recorder.Code)
			}
			return
		}
		var review admissionv1.AdmissionReview
		if err := json.Unmarshal(recorder.Body.Bytes(), &review); err != nil || review.Response.UID != uid {
			t.Errorf("%q is answered with %s: %v", body, recorder.Body, err)
		}
	})
}
