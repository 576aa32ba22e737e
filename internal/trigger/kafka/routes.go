package kafka

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/event"
)

// TopicsPath is the prefix of Handler's routes.
const TopicsPath = "/apis/rouse.dev/v1/topics"

// Handler serves the topic commands, on the brokers of the server's environment and with its credentials:
//
//	GET    TopicsPath                []string
//	PUT    TopicsPath/NAME           creates a topic of the Shape in the body
//	DELETE TopicsPath/NAME
//	POST   TopicsPath/NAME/records   publishes the body
func Handler() http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, do func(s Settings, r *http.Request, topic string, body []byte) (any, error)) {
		mux.HandleFunc(method+" "+TopicsPath+path, func(w http.ResponseWriter, r *http.Request) {
			topic := r.PathValue("topic")
			if err := CheckTopic("the topic", topic); err != nil && path != "" {
				apistatus.Write(w, http.StatusBadRequest, err.Error())
				return
			}
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, event.MaxSize))
			if err != nil {
				apistatus.Write(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body must come whole, and have %d KiB at most", event.MaxSize>>10))
				return
			}
			var answer any
			settings, err := serverSettings()
			if err == nil {
				answer, err = do(settings, r, topic, body)
			}
			if err != nil {
				apistatus.Write(w, http.StatusFailedDependency, err.Error())
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer)
		})
	}
	route(http.MethodGet, "", func(s Settings, r *http.Request, _ string, _ []byte) (any, error) { return s.ListTopics(r.Context()) })
	route(http.MethodPut, "/{topic}", func(s Settings, r *http.Request, topic string, body []byte) (any, error) {
		var shape Shape
		if err := json.Unmarshal(body, &shape); err != nil {
			return nil, fmt.Errorf("the body must be JSON with partitions and replicas: %w", err)
		}
		return shape, s.CreateTopic(r.Context(), topic, shape)
	})
	route(http.MethodDelete, "/{topic}", func(s Settings, r *http.Request, topic string, _ []byte) (any, error) {
		return struct{}{}, s.DeleteTopic(r.Context(), topic)
	})
	route(http.MethodPost, "/{topic}/records", func(s Settings, r *http.Request, topic string, body []byte) (any, error) {
		return struct{}{}, s.Publish(r.Context(), topic, body)
	})
	return mux
}
