"""SetFit on one split. Runs in an environment of its own: python <this> given.npz returned.npz."""

import sys
import tempfile
import time

import numpy as np
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

given = np.load(sys.argv[1])
texts = [str(given["prompt"]) + text for text in given["texts"]]
labels, in_target = given["labels"], given["in_target"]
start = time.process_time()
model = SetFitModel.from_pretrained(str(given["model"]))
with tempfile.TemporaryDirectory() as folder:
    # The body is tuned on pairs of the target's labelled rows, as SetFit is meant to be used.
    rows = np.flatnonzero(in_target)
    few = Dataset.from_dict({"text": [texts[row] for row in rows], "label": labels[rows].tolist()})
    settings = TrainingArguments(
        output_dir=folder, num_iterations=int(given["n_iterations"]), save_strategy="no"
    )
    Trainer(model=model, args=settings, train_dataset=few).train()
test = [str(given["prompt"]) + text for text in given["test"]]
np.savez(
    sys.argv[2],
    predicted=np.asarray(model.predict(test)),
    vectors=model.encode(texts + test),
    seconds=time.process_time() - start,
)
