package greeting

const Text = "hello from a dependency"
