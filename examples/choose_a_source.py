"""Which labelled reviews help most with books? Forecast it, then train to check. Runs offline."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier, stack_domains
from easyadapt.datasets import make_reviews
from easyadapt.pabi import rank_sources

sources = {
    name: make_reviews(1000, domain=name, random_state=0)
    for name in ("dvd", "electronics", "kitchen")
}
books = make_reviews(100, domain="books", random_state=0)
model = make_pipeline(TfidfVectorizer(), EasyAdaptClassifier(LinearSVC(), unlabeled_weight=0))

ranking = rank_sources(model, *stack_domains(source=sources, target=books))
print(ranking)

print("\nAccuracy on new generated book reviews, after training on the 100 and one source:")
test = make_reviews(3000, domain="books", random_state=1)
for source in ranking:
    X, y, sample_domain = stack_domains(source=sources[source.domain], target=books)
    model.fit(X, y, easyadaptclassifier__sample_domain=sample_domain)
    print(f"{source.domain:<12} {model.score(*test):.3f}")
