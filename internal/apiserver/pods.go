package apiserver

import "k8s.io/apiserver/pkg/endpoints/request"

func aboutPods(info *request.RequestInfo) bool {
	return info.IsResourceRequest && info.APIGroup == "" && info.Resource == "pods"
}

// podRefusal says what to do in place of a request that the view of Pods cannot serve. It is empty
// for every other request.
func podRefusal(info *request.RequestInfo) string {
	if !aboutPods(info) {
		return ""
	}
	const readOnly = "pods are a read-only view of the instances that Rouse runs"
	switch info.Subresource {
	case "exec", "attach", "portforward", "proxy":
		return readOnly + ", with no way in: call the service at its URL, read its output with `kubectl logs`, or replace its instances with `rouse restart SERVICE`"
	}
	switch info.Verb {
	case "get", "list", "watch":
		return ""
	case "create":
		if info.Subresource == "" {
			return readOnly + ": run a container as a service, with `rouse deploy IMAGE`"
		}
	}
	return readOnly + ": replace them with `rouse restart SERVICE`, or change or delete their Service"
}
