"""
Which source should I use?
==========================

Three sets of labelled reviews are on offer, and you have 100 labelled reviews of books.
``rank_sources`` forecasts which set will transfer best.
"""

import matplotlib.pyplot as plt
from _data import load_reviews
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier, stack_domains
from easyadapt.pabi import rank_sources

sources = {name: load_reviews(name, 800) for name in ("dvd", "electronics", "kitchen")}
texts, labels = load_reviews("books", 1600)
target, test = (texts[:100], labels[:100]), (texts[100:], labels[100:])

pipeline = make_pipeline(TfidfVectorizer(), LinearSVC())
ranking = rank_sources(pipeline, *stack_domains(source=sources, target=target))
print(f"\n{ranking}")

# %%
# Was the forecast right?
# -----------------------
# Here more book reviews have labels, so we can train with each source and look.

model = EasyAdaptClassifier(LinearSVC(random_state=0), preprocessor=TfidfVectorizer())
_, ax = plt.subplots(layout="constrained")
for source in ranking:
    X, y, sample_domain = stack_domains(source=sources[source.domain], target=target)
    accuracy = model.fit(X, y, sample_domain=sample_domain).score(*test)
    (line,) = ax.plot([source.low, source.high], [accuracy, accuracy], label=source.domain)
    ax.plot(source.score, accuracy, "o", color=line.get_color())
ax.set(xlabel="Forecast score, with its 95% interval", ylabel="EA's accuracy on new book reviews")
ax.legend(title="Source")
plt.show()
