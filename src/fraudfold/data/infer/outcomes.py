"""Which columns follow from the decision or from the dispute, by their names."""

import re

from fraudfold.data.infer.profile import Profile
from fraudfold.data.vocabulary import DECLINED, REFUNDED, STOP_WORDS

OUTCOME = "it is an outcome of the decision"
TELLS_LABEL = "it tells the label"
DISPUTE = "it describes the dispute, which comes later"

OWNERS = {"card", "account", "customer", "merchant", "device", "contact"}
VERDICT = {"status", "outcome", "result", "decided"}
MONEY = {"amount", "value", "converted", "later", "final", "tx", "flag"}
_DETAIL = {*VERDICT, *MONEY, "id", "name", "code", "fraud", "time", "date"}
_DETAIL |= {"message", "description", "text", "raw"}
_WINDOW = r"(?i)(?<![0-9])[0-9]+[ _]?(?:[dhwmy]|min|hr|hour|day|week|month)s?(?![a-z])"
_SO_FAR = {"lifetime", "ever", "before", "earlier", "recent", "attempts", "n"}
_TERMS = {"policy", "terms", "non", "not", "eligible", "eligibility", "allowed", "option", "period"}
_TERMS |= {"protection", "guarantee", "insurance"}


def known_beforehand(column: Profile) -> bool:
    """Whether the name is that of a check, a forecast or a summary of the past, as in refund_rate_30d."""
    words, written = column.without({"fee", "tax", "discount"}), column.written
    running_total = words & OWNERS and ("value" in words or written & {"chargebacks", "refunds"})
    tally = written & DECLINED and written & {"total", "num", "number"}
    past = words & {"measure", "check", *_SO_FAR} or running_total or tally
    return bool(past or re.search(_WINDOW, column.name))


def is_price_paid(column: Profile) -> bool:
    """An "amount paid" is the payment's own, unless it is zero or blank where nothing was paid."""
    if "paid" not in column.written or not column.words & {"amount", "value"} or not column.numeric:
        return False
    return column.coverage * column.matches("[1-9]") > 0.99


def names_refund(column: Profile) -> bool:
    """Whether the name is that of this payment's refund, and not of a policy or a customer's record."""
    if not column.written & REFUNDED:
        return False
    if known_beforehand(column):
        return column.says_only({"decided", "last", "date", "time"})  # a payment may have several
    plainly = "refunded" in column.written or column.words & {"amount", "id", "date", "time", "status"}
    return bool(plainly) or column.says_only({*_DETAIL, *OWNERS, "fee", "tax", "partial", "full", "issued"})


def mentions_refund(column: Profile) -> bool:
    """Whether the name says refund, and not that it is a term of sale or somebody's record."""
    beforehand = known_beforehand(column) or column.words & {*_TERMS, *OWNERS}
    return bool(column.written & REFUNDED) and not beforehand


def outcome_reason(column: Profile) -> str | None:
    """Why a column's name says that it is known only after the decision that the model is to make."""
    if names_refund(column):
        return OUTCOME
    if known_beforehand(column) or is_price_paid(column):
        return None
    # A card is blocked and a login fails, but only a payment is declined.
    if column.written & DECLINED and column.says_only(_DETAIL | OWNERS):
        return OUTCOME
    words = column.words - {"tx", "flag", "id", "name"}
    owned = not column.says_only({*column.words - OWNERS})
    of_fraud = "fraud" in words and words & {"status", "result", "outcome", "amount", "report"}
    if "chargeback" in words or (of_fraud and not owned):
        return DISPUTE
    if not words or owned:
        return None
    status = "status" in words and "state" not in column.name.lower()
    settled = {"captured", "settled"} & column.written and column.shape != "time"
    verdict = status or settled or words & {"outcome", "decided", "result"}
    if verdict and (column.says_only(_DETAIL) or "outcome" in words):
        return OUTCOME
    stopped = words & {"status", "result", "decided"} and column.matches(STOP_WORDS)
    passed = words <= {"status"} and column.matches(r"(?i)^(?:accept|approv|settl|succe)")
    return OUTCOME if stopped or passed else None
