package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"runtime/debug"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
)

const (
	usualReviewBytes = 64 << 10
	// maxReviewBytes has room for an old and a new object of the 3 MiB that the API server accepts.
	maxReviewBytes = 7 << 20
)

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// Reviewer decides on one request. An error says why it cannot do so now.
type Reviewer func(context.Context, *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error)

// refusal is a request that gets an HTTP error in place of a review. The API server then applies
// the webhook's failure policy.
type refusal struct {
	code   int
	reason string
}

// Answer reads an AdmissionReview and sends the reviewer's response. It reports false if the caller
// got none: the request was bad, or the reviewer failed or panicked.
func Answer(writer http.ResponseWriter, request *http.Request, review Reviewer) (answered bool) {
	logger := klog.FromContext(request.Context())
	defer func() {
		if cause := recover(); cause != nil {
			logger.Error(nil, "A review panicked", "panic", cause, "stack", string(debug.Stack()))
			http.Error(writer, "internal error", http.StatusInternalServerError)
		}
	}()
	refuse := func(refused refusal) bool {
		logger.V(2).Info("Refusing a request", "code", refused.code, "reason", refused.reason)
		http.Error(writer, refused.reason, refused.code)
		return false
	}

	reviewed, refused := readReview(writer, request)
	if refused != nil {
		return refuse(*refused)
	}
	response, err := review(request.Context(), reviewed)
	if err != nil {
		return refuse(refusal{http.StatusServiceUnavailable, err.Error()})
	}
	response.UID = reviewed.UID

	writer.Header().Set("Content-Type", runtime.ContentTypeJSON)
	if err := json.NewEncoder(writer).Encode(admissionv1.AdmissionReview{TypeMeta: reviewType, Response: response}); err != nil {
		logger.Error(err, "Cannot send a review")
		return false
	}
	return true
}

func readReview(writer http.ResponseWriter, request *http.Request) (*admissionv1.AdmissionRequest, *refusal) {
	if request.Method != http.MethodPost {
		writer.Header().Set("Allow", http.MethodPost)
		return nil, &refusal{http.StatusMethodNotAllowed, "an AdmissionReview must be posted"}
	}
	if mediaType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); mediaType != runtime.ContentTypeJSON {
		return nil, &refusal{http.StatusUnsupportedMediaType, "the content type must be " + runtime.ContentTypeJSON}
	}
	review, err := decodeReview(http.MaxBytesReader(writer, request.Body, maxReviewBytes), request.ContentLength)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the review is larger than %d MiB", maxReviewBytes>>20)}
	}
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, "the body is not an AdmissionReview: " + err.Error()}
	}
	if review.Request == nil {
		return nil, &refusal{http.StatusBadRequest, "the AdmissionReview has no request"}
	}
	return review.Request, nil
}

func decodeReview(from io.Reader, length int64) (*admissionv1.AdmissionReview, error) {
	// A usual review is read into one allocation. A larger one must arrive before it gets memory.
	body := bytes.NewBuffer(make([]byte, 0, min(max(length, 0), usualReviewBytes)+bytes.MinRead))
	if _, err := body.ReadFrom(from); err != nil {
		return nil, err
	}
	review := &admissionv1.AdmissionReview{}
	return review, Decode(body.Bytes(), review)
}

// Decode reads JSON from an API server. It does so in one pass, where encoding/json first checks
// the whole text, and decoding is most of a review's cost.
func Decode(data []byte, into any) error {
	// An API server repeats no name, and checking for that takes time.
	return jsonv2.Unmarshal(data, into, jsontext.AllowDuplicateNames(true))
}

// Ask has the webhook at a URL review a request, as an API server would.
func Ask(ctx context.Context, transport http.RoundTripper, url string, reviewed *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	body, err := json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Request: reviewed})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", runtime.ContentTypeJSON)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer is %s", response.Status)
	}
	review, err := decodeReview(io.LimitReader(response.Body, maxReviewBytes), response.ContentLength)
	if err != nil {
		return nil, err
	}
	if review.Response == nil {
		return nil, errors.New("the AdmissionReview has no response")
	}
	return review.Response, nil
}
