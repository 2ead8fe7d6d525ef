"""
Learn from a file that does not fit in memory
=============================================

In out-of-core learning, ``partial_fit`` takes one batch at a time, so memory does not grow with
the file.
"""

from io import StringIO

import matplotlib.pyplot as plt
import pandas as pd
from _data import load_reviews
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

from easyadapt import EasyAdaptClassifier, stack_domains

texts, labels = load_reviews("kitchen", 2500)
X, y, sample_domain = stack_domains(
    source={"dvd": load_reviews("dvd", 2000)},
    target=(texts[:200], labels[:200]),
    unlabeled=texts[200:2000],
)
# This stands in for your file. It is shuffled, because SGD favours what it saw last.
rows = pd.DataFrame({"text": X, "label": y, "domain": sample_domain})
file = StringIO(rows.sample(frac=1, random_state=0).to_csv(index=False))

# %%
# A batch may lack a class or a domain, so all of them are declared. Averaging steadies the model.

model = EasyAdaptClassifier(
    SGDClassifier(loss="log_loss", average=True, random_state=0),
    preprocessor=HashingVectorizer(n_features=2**16, binary=True),  # nothing to fit
    fit_intercept=False,  # the classes are balanced, and its steps would dwarf the words'
)
declared, accuracy = {"classes": [0, 1], "domains": ["dvd", "target"]}, {}
for batch in pd.read_csv(file, chunksize=400):
    model.partial_fit(batch["text"], batch["label"], sample_domain=batch["domain"], **declared)
    accuracy[batch.index.stop] = model.score(texts[2000:], labels[2000:])

pd.Series(accuracy).plot(marker="o", xlabel="Rows read", ylabel="Accuracy on new kitchen reviews")
plt.show()
