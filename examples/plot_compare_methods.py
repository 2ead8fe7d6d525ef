"""
Did adapting help, and should I label more?
===========================================

You have labelled reviews of books, and need to sort reviews of kitchen goods. Before you trust an
adapted model, cross-validate it against baselines, such as pooling all rows.
"""

import matplotlib.pyplot as plt
from _data import load_reviews
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from easyadapt import stack_domains
from easyadapt.model_selection import (
    MethodComparisonDisplay,
    TargetLearningCurveDisplay,
    compare_methods,
    target_learning_curve,
)

texts, labels = load_reviews("kitchen", 1600)
X, y, sample_domain = stack_domains(
    source=load_reviews("books", 1000), target=(texts[:600], labels[:600]), unlabeled=texts[600:]
)

# %%
# Which method is best?
# ---------------------
# All methods get the same features and are tested on the same target rows. An interval that
# crosses zero means that these labels cannot tell that method from pooling.

vectorizer = TfidfVectorizer(min_df=3, sublinear_tf=True)
pipeline = make_pipeline(vectorizer, LinearSVC())
comparison = compare_methods(pipeline, X, y, sample_domain, cv=3)
print(comparison)
MethodComparisonDisplay(comparison).plot()
plt.show()

# %%
# Would more labels help?
# -----------------------
# The learning curve hides some labels. If the last doubling still helped, the next probably will.

methods = ["source only", "target only", "pooled", "EA++"]
curve = target_learning_curve(
    pipeline, X, y, sample_domain, methods=methods, n_labels=[25, 100, 400], cv=3
)
print(curve)
TargetLearningCurveDisplay(curve).plot()
plt.show()
