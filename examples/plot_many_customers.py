"""
One model, many customers
=========================

A model of kitchen reviews is adapted to three shops, from each shop's rows alone. The reviews are
generated. Each shop has other names for the two classes, so its adapter learns a label mapping.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from easyadapt import ModelAdaptClassifier
from easyadapt.datasets import make_reviews

product = make_pipeline(TfidfVectorizer(), LogisticRegression())
product.fit(*make_reviews(500, domain="kitchen", random_state=0))
shops = {"books": ["pan", "praise"], "dvd": ["skip", "buy"], "electronics": ["return", "keep"]}

accuracies = []
for shop, names in shops.items():
    texts, stars = make_reviews(800, domain=shop, random_state=1)
    labels = np.array(names, dtype=object)[stars]
    y = np.where(np.arange(400) < 50, labels[:400], None)
    adapter = ModelAdaptClassifier(product).fit(texts[:400], y)
    print(shop, adapter.class_mapping_)
    accuracies.append(
        [product.score(texts[400:], stars[400:]), adapter.score(texts[400:], labels[400:])]
    )

# %%
# The source model is scored as if someone had given it each shop's label mapping.
ax = plt.subplots(figsize=(5, 3), layout="constrained")[1]
for name, scores in zip(
    ["source model", "adapted on 50 labels"], np.transpose(accuracies), strict=True
):
    ax.plot(100 * scores, list(shops), "o", label=name)
ax.set(xlabel="accuracy on new reviews (%)", ylim=(-0.5, 3.3))
ax.legend(loc="upper center", ncols=2)
plt.show()
