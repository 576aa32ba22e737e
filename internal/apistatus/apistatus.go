// Package apistatus answers HTTP errors in the form of a Kubernetes Status, whose message kubectl
// and client-go show. It lets a package serve on the API port without importing Kubernetes.
package apistatus

import (
	"encoding/json"
	"net/http"
)

var reasons = map[int]string{
	http.StatusBadRequest:            "BadRequest",
	http.StatusUnauthorized:          "Unauthorized",
	http.StatusForbidden:             "Forbidden",
	http.StatusConflict:              "Conflict",
	http.StatusTooManyRequests:       "TooManyRequests",
	http.StatusInsufficientStorage:   "InsufficientStorage",
	http.StatusNotFound:              "NotFound",
	http.StatusMethodNotAllowed:      "MethodNotAllowed",
	http.StatusRequestEntityTooLarge: "RequestEntityTooLarge",
	http.StatusInternalServerError:   "InternalError",
	http.StatusServiceUnavailable:    "ServiceUnavailable",
}

// Write sends a failure with the given HTTP status code.
func Write(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"apiVersion": "v1",
		"kind":       "Status",
		"status":     "Failure",
		"code":       code,
		"reason":     reasons[code],
		"message":    message,
	})
}
