"""What the words in column names and cells mean, in English, German, French, Spanish and Portuguese."""

import re
import unicodedata
from functools import lru_cache

YES = ("true", "t", "yes", "y", "ja", "j", "wahr", "oui", "vrai", "si", "sí", "sim", "verdadero")
NO = ("false", "f", "no", "n", "nein", "falsch", "non", "faux", "falso", "não", "nao")
FRAUD = (*YES, "1", "fraud", "fraudulent", "confirmed fraud", "chargeback", "betrug", "fraude", "positive")
GENUINE = (
    *NO,
    *("0", "legit", "legitimate", "genuine", "normal", "good", "ok", "valid", "clean", "benign", "negative"),
    *("not fraud", "non fraud", "no fraud", "nonfraud", "not fraudulent", "non fraudulent", "no chargeback"),
    *("legitim", "kein betrug", "légitime", "legítimo", "legítima"),
)
UNDECIDED = ("unknown", "pending", "unlabeled", "unlabelled")

# Patterns for cells. Cards and accounts are "blocked" too, so that word alone shows no payment's fate.
REFUSED_WORDS = "(?i)declin|refus|reject|denied|deny|fail|abgelehnt|rechaz|denegad|recusad"
DECLINE_WORDS = REFUSED_WORDS + "|block"
STOP_WORDS = DECLINE_WORDS + "|cancel|void|storniert|annul"
PAID_WORDS = r"(?i)settle|captured|authori[sz]ed|\bpaid|refunded|charge[d ]*back|bezahlt|gebucht|pagad|payé"
MISSING_WORDS = (
    r"(?i)^\W*$|^#|^[+-]?inf(?:inity)?$|^(?:unk|n\W*[adv]|k\W*a|nil|tbd|err)\W*$|^(?:not?|kein|sin|sem)[\W_]"
    "|unknown|missing|none|null|blank|empty|undefined|unavailable|unspecified|invalid|error|pending"
    "|unbekannt|fehl|keine|inconnu|manquant|desconocid|desconhecid"
)

# Words for names. All of them have the meaning "decided".
APPROVED = {"approved", "approval", "accepted", "authorized", "authorised"}
DECLINED = {"declined", "decline", "refused", "refusal", "rejected", "denied", "abgelehnt", "rechazado"}
FAILED = {"failed", "failure"}
_REFUNDED = """refund refunds refunded reversed reversal erstattet erstattung erstattungs ruckerstattung
    rembourse remboursement reembolso reembolsado estorno estornado"""
REFUNDED = set(_REFUNDED.split())

_CURRENCIES = """usd eur gbp jpy cny chf cad aud nzd sek nok dkk pln czk huf ron bgn rub uah inr idr myr sgd
    hkd krw thb php vnd brl mxn ars clp zar ngn kes egp aed sar ils kwd"""
CURRENCY_CODES = (*_CURRENCIES.split(), "try")

# Each meaning, and the words that have it.
_MEANINGS = {
    "tx": """transaction transactions tx txn trans trx trn tran payment purchase order charge event auth
        authorization authorisation booking sale psp transfer transaktion transaktions buchung buchungs
        zahlung zahlungs bestellung bestell kauf operation paiement achat commande transaccion operacion pago
        compra pedido transacao pagamento""",
    "id": """id ident identifier identifiant identificador ref reference referenz referencia number num no nr
        nbr nummer numero key uuid guid hash hashed token fingerprint""",
    "time": "time timestamp datetime ts dt dttm zeit uhrzeit zeitpunkt zeitstempel heure horodatage hora",
    "date": "date datum fecha data",
    "created": "created creation create initiated occurred erstellt",
    "step": "step elapsed offset",
    "unix": "unix epoch",
    "year": "year yr jahr annee ano anio",
    "month": "month monat mois mes",
    "week": "week wk woche kalenderwoche kw semaine semana",
    "day": "day days tag jour dia",
    "hour": "hour hours hr stunde",
    "minute": "minute minutes minuto",
    "second": "second seconds sec secs sekunde",
    "milli": "ms millis milliseconds",
    "later": "settlement settled posted posting processed processing cleared captured valuta",
    "aside": """signup registration registered birth dob geburt geburts naissance nacimiento expiry expiration
        exp expires opened open opening updated modified shipped shipping delivery delivered issued export
        exported""",
    "fraud": """fraud frauds fraudulent fraude frauduleux frauduleuse fraudulento fraudulenta betrug betrugs
        betrugsfall scam laundering""",
    "chargeback": """chargeback chargebacks cbk cb dispute disputed contracargo impaye ruckbuchung
        ruckbuchungs""",
    "label": "label labeled labelled class target y klasse classe clase etiqueta etiquette",
    "flag": "flag ind indicator bool binary is ist est es has was actual confirmed true",
    "report": """report reported reporting notified notification gemeldet melde meldung signalement signale
        reporte reportado detected discovered""",
    "card": "card cc pan cardholder karte karten carte tarjeta cartao",
    "account": "account acct konto compte cuenta conta iban wallet",
    "customer": """customer cust user client buyer shopper member consumer kunde kunden cliente usuario
        utilisateur""",
    "origin": "orig origin originator sender payer from debtor",
    "merchant": """merchant terminal store shop seller vendor retailer atm handler haendler marchand
        commercant comercio tienda""",
    "destination": """dest destination recipient receiver beneficiary payee counterparty creditor to empfanger
        beneficiaire destinatario""",
    "device": "device gerat gerate appareil dispositivo",
    "contact": "ip email mail phone telephone courriel correo",
    "address": "address addr adresse direccion",
    "name": "name nom nombre",
    "amount": "amount amt betrag umsatz montant importe monto valor",
    "value": "value total price sum gross summe wert prix precio",
    "converted": "converted base normalized normalised",
    "currency": "currency ccy curr wahrung waehrung devise moneda divisa moeda",
    "code": """code mcc zip zipcode postcode postal plz bin iin country land pays pais mode type category
        channel region city eci sic codigo typ tipo""",
    "status": "status state statut estado etat",
    "outcome": "outcome decision action disposition entscheidung",
    "result": "result response resp reason grund ergebnis resultat resultado",
    "decided": " ".join({*APPROVED, *DECLINED, *FAILED, *REFUNDED})
    + " blocked cancelled canceled flagged paid",
    "final": "final rule review gateway issuer processor acquirer",
    "check": "cvv cvc cv avs ds otp secure kyc verification verified match check marital employment",
    "measure": """count cnt nb avg mean average max min std rate ratio share pct risk score prob probability
        window since age velocity prior previous prev past history last first pred predicted balance limit fee
        tax discount distance len length available""",
    "": "at on of the de du la del der in utc local gmt new old pos entry cash credit debit",
}
_WORDS = {word: meaning for meaning, words in _MEANINGS.items() for word in words.split()}
_WORDS |= dict.fromkeys(_CURRENCIES.split(), "converted")  # in a name, "try" is more often the verb


@lru_cache(maxsize=20_000)
def meanings(name: str) -> tuple[str, ...]:
    """The meaning of each word in a column's name. Words that are not known stand for themselves.

    >>> meanings("TX_AMOUNT"), meanings("Kartennummer"), meanings("isFlaggedFraud")
    (('tx', 'amount'), ('card', 'id'), ('flag', 'decided', 'fraud'))
    """
    return tuple(filter(None, (_WORDS.get(word, word) for word in name_words(name))))


@lru_cache(maxsize=20_000)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a column's name, in lower case and without accents."""
    plain = unicodedata.normalize("NFKD", name[:200]).encode("ascii", "ignore").decode()
    found: list[str] = []
    for run in re.findall(r"[A-Za-z]+|[0-9]+", plain):
        # Letter case is the second resort, so that it rarely matters.
        humps = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", run))
        found += _split(run.lower()) or [word for hump in humps for word in _split(hump) or [hump]]
    return tuple(found)


@lru_cache(maxsize=20_000)
def _split(run: str) -> tuple[str, ...]:
    """Known words that make up a run of letters, as in "transactionid"; none if there are no such words."""
    if run in _WORDS:
        return (run,)
    for cut in range(len(run) - 2, 1, -1):
        if run[:cut] in _WORDS and len(run) > 4 and (rest := _split(run[cut:])):
            return (run[:cut], *rest)
    return ()
