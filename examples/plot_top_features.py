"""
What did each domain learn?
===========================

EasyAdapt splits each word's weight into a part that all domains share and a part for each domain.
Here EA++ is the last step of an ordinary Pipeline, and the picture shows the largest of each part.
"""

import matplotlib.pyplot as plt
from _data import load_reviews
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier, stack_domains
from easyadapt.model_selection import TopFeaturesDisplay

texts, labels = load_reviews("kitchen", 2500)
X, y, sample_domain = stack_domains(
    source={"books": load_reviews("books", 2000)},
    target=(texts[:1000], labels[:1000]),
    unlabeled=texts[1000:1500],
)
model = make_pipeline(
    TfidfVectorizer(min_df=2, sublinear_tf=True), EasyAdaptClassifier(LinearSVC(random_state=0))
)
model.fit(X, y, easyadaptclassifier__sample_domain=sample_domain)
print(f"{model.score(texts[1500:], labels[1500:]):.1%} right on new kitchen reviews")

TopFeaturesDisplay.from_estimator(model, n_features=15)
plt.show()
