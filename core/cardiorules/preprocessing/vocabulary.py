"""Translation of outcome and time keywords into the English that role detection matches."""

from __future__ import annotations

import re
from functools import lru_cache

from cardiorules.preprocessing.labels import split_words

_SYNONYMS = {
    "death": "muerte muerto muerta fallecido fallecida fallecimiento defuncion mortalidad obito "
    "morte morto morta mortalidade deces decede decedee mort mortalite decesso deceduto deceduta "
    "mortalita tod tot verstorben gestorben mortalitat letalitat overleden sterfte dood dod "
    "zgon zmarl umrti olum oldu mortalite kuollut kuolema meghalt νεκρος θανων смерть умер умерла "
    "летальный летальность 死亡 사망",
    "alive": "vivo viva vivant vivante vivente lebend lebt levend levande zyje zywy hayatta "
    "ζωντανος ζει ζωη жив жива 存活",
    "survived": "survive survives survivor sobrevivio sobreviviente superviviente sobreviveu "
    "sobrevivente survecu survivant sopravvissuto uberlebt ueberlebt overleefd overlevde przezyl "
    "επεζησε επιβιωσε выжил",
    "survival": "supervivencia sobrevida survie sopravvivenza uberleben overleving przezycie "
    "sagkalim выживаемость 生存",
    "outcome": "desenlace desfecho esito endpunkt uitkomst исход 结局",
    "event": "evento evenement ereignis zdarzenie событие",
    "infarction": "infarto infarctus infarkt herzinfarkt enfarte zawal инфаркт",
    "stroke": "ictus avc schlaganfall beroerte udar инсульт",
    "readmission": "reingreso reinternacao rehospitalisation wiederaufnahme",
    "followup": "seguimiento seguimento suivi nachbeobachtung beobachtung "
    "obserwacji takip наблюдения 随访",
    "time": "tiempo tempo temps zeit tijd tid czas sure suresi χρονος время",
    "duration": "duracion duracao duree durata dauer duur διαρκεια длительность",
    "days": "dias jours giorni tage dagen dagar dni gun ημερες дни днеи",
    "months": "meses mois mesi monate maanden miesiace μηνες месяцы",
    "stay": "estancia sejour degenza verweildauer liegedauer aufenthalt internacao ligduur",
    "history": "antecedente antecedentes antecedent antecedents atcd previo previa pregresso "
    "anamnese vorgeschichte fruherer familiar familiale padre madre pere mere vater mutter анамнез",
    "centre": "center centro zentrum centrum site hospital hopital ospedale klinik krankenhaus "
    "clinic ziekenhuis osrodek merkez κεντρο νοσοκομειο центр",
    "visit": "visita visite besuch bezoek wizyta επισκεψη визит",
    "smoking": "smoker fumador tabaquismo tabac tabagisme fumeur fumo raucher rauchen καπνισμα",
    "sex": "gender sexo sexe sesso geschlecht geslacht plec cinsiyet φυλο пол",
    "yes": "evet igen kylla ano da 是 有",
    "no": "hayır hayir nem ei ne nej nei sin sem sans senza ohne kein keine nicht 否 无",
    "disease": "enfermo enfermedad doente malade malato krank ziek chory",
    "healthy": "sano saudavel sain gesund gezond zdrowy",
    "cause": "ursache causa αιτια",
    "": "de del du di da do of",
}
_ENGLISH_BY_WORD = {
    word: english for english, words in reversed(_SYNONYMS.items()) for word in split_words(words)
}
_ENGLISH_HOMOGRAPHS = frozenset({"tot", "mere", "sin", "sem", "ne", "da", "ei", "dod", "hospital"})
"""Words that are translated only when they stand alone: "tot" also abbreviates "total"."""
_DEATH_WITHIN = re.compile(r"\b(death|died|dead|mortality)\b(.*) within\b")
_MIN_COMPOUND_PART_LENGTH = 3
_COMPOUND_LINKS = ("", "s", "es")
_STAY_PHRASE = re.compile(r"\b(days|duration|time) (ingreso|hospitalizacion)\b")


def _translate_word(word: str) -> str:
    """Translate a keyword or a compound of two, such as "Todesursache". Keep any other `word`."""
    if word in _ENGLISH_BY_WORD:
        return _ENGLISH_BY_WORD[word]
    for index in range(_MIN_COMPOUND_PART_LENGTH, len(word) - _MIN_COMPOUND_PART_LENGTH):
        if second := _ENGLISH_BY_WORD.get(word[index:]):
            for stem in (word[:index].removesuffix(link) for link in _COMPOUND_LINKS):
                if stem not in _ENGLISH_HOMOGRAPHS and (first := _ENGLISH_BY_WORD.get(stem)):
                    return f"{first} {second}"
    return word


@lru_cache(maxsize=8192)
def translate_keywords(text: str) -> str:
    """Return the lowercase words of `text`, with known keywords replaced by English ones."""
    words = split_words(text)
    translated = (
        word if len(words) > 1 and word in _ENGLISH_HOMOGRAPHS else _translate_word(word)
        for word in words
    )
    english = _STAY_PHRASE.sub(r"stay \1", " ".join(filter(None, translated)))
    # "MI within 6 months" may be history, but a death within a period cannot be.
    return _DEATH_WITHIN.sub(r"\1\2", english)
