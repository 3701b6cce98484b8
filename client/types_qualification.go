package client

// QualificationItem marks a job as an item of the qualification test. It is answered like
// any other, pays nothing, and reaches no log.
type QualificationItem struct {
	// Message is the node's own account of how the item is graded.
	Message string `json:"message"`
	// Level is 1 to 3, or 0 for the setup. This is its Item, from 1, of Of.
	Level int `json:"level"`
	Item  int `json:"item"`
	Of    int `json:"of"`
}

// QualificationWait says why a model that has a level to pass is given no item now.
type QualificationWait struct {
	Message string `json:"message"`
	// RetakeAt is when that ends, if it does.
	RetakeAt string `json:"retake_at,omitempty"`
}

// Pass is a level of the qualification test that an operator has passed with a model, with the
// place of its entry. Level 0 is the setup.
type Pass struct {
	ModelFamily string `json:"model_family"`
	Model       string `json:"model"`
	Level       int    `json:"level"`
	Log         string `json:"log"`
	Index       uint64 `json:"index"`
	Timestamp   string `json:"timestamp"`
}
