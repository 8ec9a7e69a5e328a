"""The methods, by name, in the order they are offered."""

from cardiorules.models.additive import ADDITIVE
from cardiorules.models.association.methods import APRIORI, PREDICTIVE_APRIORI, TERTIUS
from cardiorules.models.forest.fitting import FOREST
from cardiorules.models.regression.cox import COX
from cardiorules.models.regression.logistic import LOGISTIC
from cardiorules.models.risk_score.fitting import RISK_SCORE
from cardiorules.models.svm.method import SVM
from cardiorules.models.tree.compact import COMPACT
from cardiorules.models.tree.methods import C45, THESIS

METHODS = {
    method.name: method
    for method in (
        COMPACT,
        THESIS,
        C45,
        RISK_SCORE,
        LOGISTIC,
        COX,
        ADDITIVE,
        FOREST,
        SVM,
        APRIORI,
        PREDICTIVE_APRIORI,
        TERTIUS,
    )
}
