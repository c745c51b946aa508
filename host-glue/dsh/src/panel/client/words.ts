// Puts the component's data into the person's language.
import type { Lane, Mark, Offer } from '../protocol.ts';
import type { Translate } from './host.ts';

export function laneName(t: Translate, lane: Lane): string {
  return lane.kind === 'person' || lane.kind === 'outside' ? t(`lane.${lane.kind}`) : (lane.title ?? lane.id);
}

/** What fills the gaps in a mark's sentence. */
export function particulars(t: Translate, mark: Mark, lanes: Lane[]): Record<string, string> {
  const name = (id: string) => {
    const lane = lanes.find((one) => one.id === id);
    return lane ? laneName(t, lane) : id;
  };
  const others = mark.others.map(name).join(', ') || t('lane.someone');
  return { who: name(mark.lane), subject: mark.subject, others };
}

/** Such as "Docs edited README.md". */
export function sentence(t: Translate, mark: Mark, lanes: Lane[], key = `mark.${mark.kind}`): string {
  return t(key, particulars(t, mark, lanes));
}

export function offerLabel(t: Translate, offer: Offer): string {
  if (offer.tag !== 'repair' && offer.tag !== 'act') return t(`offer.${offer.tag}`);
  const { val: wanted } = offer;
  switch (wanted.tag) {
    case 'settle':
      return t(`offer.${wanted.val.choice}`);
    case 'intervene':
      return t(`offer.${wanted.val[1]}`);
    case 'adopt':
      return t('offer.adopt', { client: wanted.val[1] });
    default:
      return t(`offer.${wanted.tag}`);
  }
}

/** The time, with the day unless that is today. */
export function clock(t: Translate, at: number): string {
  const date = new Date(at);
  const time = date.toTimeString().slice(0, 8);
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString(t('locale'), { month: 'short', day: 'numeric' })} ${time.slice(0, 5)}`;
}
