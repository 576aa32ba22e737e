package backend

// A StartError is a failure to start, with the reason that Kubernetes has for it.
type StartError struct {
	Reason string
	Err    error
}

func (e StartError) Error() string { return e.Err.Error() }

// ConfigError is the failure of something that a spec refers to.
func ConfigError(err error) error { return StartError{"CreateContainerConfigError", err} }

// ImageError is the failure to get an image.
func ImageError(err error) error { return StartError{"ErrImagePull", err} }
